"""Does ten minutes of `fit` beat the base with retrieval, on what it held out and on code that is newer than --until?

python benchmarks/verdict.py path/to/smolagents
python benchmarks/verdict.py path/to/go-sdk --until bcbfe0c
"""

import argparse
import resource
import subprocess
import sys
from pathlib import Path

from common import BASE, peak_bytes
from headline import answers_of, compare, fit_of, fresh_set, held_out_set

from repotune.core.progress import show_notes
from repotune.core.runs.generation import RunGeneration
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.report import BASELINE


def fit(arguments: argparse.Namespace, folder: Path) -> None:
    """Fit in a process of its own, whose memory can be measured. Its own verdict is kept as short as can be."""
    command = [sys.executable, "-m", "repotune", "fit", arguments.repository, "--base", arguments.base]
    command += ["--minutes", str(arguments.minutes), "--out", folder, "--holes", "4"]
    if arguments.until:
        command += ["--until", arguments.until]
    subprocess.run(command, check=True, stdout=sys.stderr)
    print(f"fit took {peak_bytes(resource.getrusage(resource.RUSAGE_CHILDREN)) / 1e9:.1f} GB at the peak")


def against_baseline(title: str, generation: RunGeneration, eval_set: EvalSet) -> None:
    print(title)
    tuned = answers_of("tuned", generation, "tuned", eval_set)
    baseline = answers_of(BASELINE, generation, "base", eval_set)
    compare(f"tuned less {BASELINE}", tuned, baseline)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--holes", type=int, default=1000, help="in what `fit` held out; 0 leaves those out")
    parser.add_argument("--until", help="learn the repository as of this commit, and score the lines since too")
    parser.add_argument("--fresh", type=int, default=400, help="how many of those lines")
    parser.add_argument("--run", type=Path, help="the run's folder; a finished one is only scored")
    arguments = parser.parse_args()
    show_notes()
    name = arguments.repository.resolve().name
    if arguments.until:
        name += f"-{arguments.until}"
    folder = arguments.run or Path("runs", name)
    if not (folder / "report.json").exists():  # the same command again goes on from what is there
        fit(arguments, folder)

    generation = fit_of(folder)
    training = generation.training
    print(f"{folder}: {len(training.losses)} steps, {training.passes:.2f} passes, {training.seconds / 60:.1f} min")
    if arguments.holes:
        against_baseline("Held out", generation, held_out_set(generation, arguments.holes))
    if arguments.until and arguments.fresh:
        against_baseline("Fresh code", generation, fresh_set(generation, arguments.fresh))


if __name__ == "__main__":
    main()
