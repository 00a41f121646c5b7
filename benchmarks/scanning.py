"""How fast `scan` reads, how it grows with ten times the input, and how soon `--help` answers.

The input is a seeded sample of the Python files installed beside repotune.

python benchmarks/scanning.py
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from random import Random

from common import peak_bytes


def run(*arguments: str) -> tuple[float, float]:
    """The whole command's seconds and peak megabytes."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "repotune", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"repotune {arguments[0]} failed")
    return time.perf_counter() - started, peak_bytes(usage) / 1e6


def main() -> None:
    files = [file for file in sorted(Path(sysconfig.get_path("purelib")).rglob("*.py")) if file.stat().st_size < 3e5]
    Random(0).shuffle(files)
    with tempfile.TemporaryDirectory() as folder:
        size = 0
        for wanted in (5e6, 5e7):
            while size < wanted and files:
                size += Path(shutil.copy(files.pop(), f"{folder}/{len(files)}.py")).stat().st_size
            seconds, peak = run("scan", folder, "--json")
            print(f"{size / 1e6:.0f} MB: {seconds:.1f} s in all, {size / 1e6 / seconds:.1f} MB/s, {peak:.0f} MB peak")
    print(f"--help: {sorted(run('--help')[0] for _ in range(5))[2]:.2f} s")


if __name__ == "__main__":
    main()
