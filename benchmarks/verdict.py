"""Does ten minutes of `fit` beat the base with retrieval, and in how much memory?

python benchmarks/verdict.py path/to/smolagents path/to/go-sdk
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--minutes", default="10")
    parser.add_argument("--holes", default="400")
    arguments = parser.parse_args()
    for repository in arguments.repositories:
        run = Path("runs", repository.resolve().name)
        options = ["--base", arguments.base, "--minutes", arguments.minutes, "--out", run, "--fresh"]
        options += ["--holes", arguments.holes]
        process = subprocess.Popen([sys.executable, "-m", "repotune", "fit", repository, *options])
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"fit failed on {repository}")
        report = json.loads((run / "report.json").read_text())
        print(f"\n{run.name}: tuned against base_retrieval, on {report['systems']['tuned']['n']} holes")
        for score in ("exact_match", "edit_similarity"):
            gain = report["systems"]["tuned"]["versus_baseline"][score]
            print(f"  {score}: {gain['difference']:+.1%} ({gain['low']:+.1%} to {gain['high']:+.1%})")
        print(f"  Q8_0 agreement: {report['export']['agreement']:.1%} of {report['export']['positions']} positions")
        print(f"  peak memory: {usage.ru_maxrss * (1 if sys.platform == 'darwin' else 1024) / 1e9:.1f} GB\n")


if __name__ == "__main__":
    main()
