"""The record of the machine that builds the site. It is measured once, for all pages."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from runjax.timing.record import Record, read_record

VARIABLE = "RUNJAX_RECORD"
"""In a build, it names the file in which the record is kept."""


def own_record() -> Record:
    """The experiments run in a child process, which needs the device to itself."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(os.environ.get(VARIABLE) or Path(scratch, "record.json"))
        if not path.exists():
            command = [sys.executable, "-m", "runjax", "bench", "--output", str(path)]
            child = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if child.returncode:
                raise RuntimeError(f"runjax bench exited with {child.returncode}:\n{child.stderr}")
        return read_record(path)
