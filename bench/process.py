"""Running other programs, and reading what they use."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import BenchError

MB = 1_000_000


@dataclass(frozen=True)
class Memory:
    resident_mb: float
    peak_mb: float

    @classmethod
    def of(cls, pid: int) -> "Memory":
        kib = dict(re.findall(r"(Vm\w+):\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text()))
        return cls(int(kib["VmRSS"]) * 1024 / MB, int(kib["VmHWM"]) * 1024 / MB)


def output_of(*command: str | Path, **options: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise BenchError(f"`{' '.join(map(str, command))}` failed: {done.stderr.strip()}")
    return str(done.stdout).strip()


def disk_bytes(folder: Path) -> int:
    """Allocated blocks, so that the holes of a sparse file do not count."""
    return sum(path.stat().st_blocks * 512 for path in folder.rglob("*"))
