"""The benchmarks take too long to run here, but each must at least import."""

import subprocess
import sys
from pathlib import Path

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


def test_every_benchmark_imports():
    """They get a process of their own, since they import each other by short names that a test may use too."""
    names = sorted(script.stem for script in BENCHMARKS.glob("*.py"))
    assert names
    command = [sys.executable, "-B", "-c", f"import {', '.join(names)}"]
    done = subprocess.run(command, cwd=BENCHMARKS, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
