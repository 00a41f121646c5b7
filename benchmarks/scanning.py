"""How fast `scan` reads, how it grows with ten times the input, and how soon `--help` answers.

The input is a seeded sample of the Python files installed beside repotune.

python benchmarks/scanning.py
"""

import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from random import Random

from common import peak_bytes

MAX_FILE_BYTES = 300_000
SAMPLE_BYTES = (5_000_000, 50_000_000)
HELP_RUNS = 5


def run(*arguments: str) -> tuple[float, float]:
    """Run a repotune command, and return its seconds and peak megabytes."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "repotune", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"repotune {arguments[0]} failed")
    return time.perf_counter() - started, peak_bytes(usage) / 1e6


def main() -> None:
    installed = sorted(Path(sysconfig.get_path("purelib")).rglob("*.py"))
    files = [file for file in installed if file.stat().st_size < MAX_FILE_BYTES]
    Random(0).shuffle(files)
    with tempfile.TemporaryDirectory() as folder:
        copied_bytes = 0
        for wanted_bytes in SAMPLE_BYTES:
            while copied_bytes < wanted_bytes and files:
                file = files.pop()
                shutil.copy(file, f"{folder}/{len(files)}.py")
                copied_bytes += file.stat().st_size
            seconds, peak = run("scan", folder, "--json")
            megabytes = copied_bytes / 1e6
            print(f"{megabytes:.0f} MB: {seconds:.1f} s in all, {megabytes / seconds:.1f} MB/s, {peak:.0f} MB peak")
    help_seconds = statistics.median(run("--help")[0] for _ in range(HELP_RUNS))
    print(f"--help: {help_seconds:.2f} s")


if __name__ == "__main__":
    main()
