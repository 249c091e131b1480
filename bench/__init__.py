"""Bailiwick's benchmarks. Install bench/requirements.txt, then run `python -m bench --help`."""


class BenchError(Exception):
    """The run cannot go on, or its figures could not be trusted."""
