"""What `python -m bench routes` loads, and the requests that it times."""
