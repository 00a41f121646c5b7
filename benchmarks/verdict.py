"""Does ten minutes of `fit` beat the base with retrieval, on what it held out and on code that is newer than --until?

python benchmarks/verdict.py path/to/smolagents --usual 400
python benchmarks/verdict.py path/to/go-sdk --until bcbfe0c
"""

import argparse
import resource
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from common import BASE, peak_bytes
from headline import answers_of, compare, fit_of, fresh_set, held_out_set, kept_answers
from usual import train_as_usual, usual_layout

from repotune.core.engine.assembly import make_completer
from repotune.core.engine.completer import Completer
from repotune.core.model.device import choose_device
from repotune.core.model.folders import model_fingerprint
from repotune.core.model.loading import load_model
from repotune.core.progress import show_notes
from repotune.core.prompt.layout import Layout
from repotune.core.runs.generation import RunGeneration
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.report import BASELINE
from repotune.evaluate.scoring import Answer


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


def usual_answers(name: str, folder: Path, layout: Layout, eval_set: EvalSet) -> list[Answer]:
    def open_completer() -> Completer:
        return make_completer(load_model(folder, choose_device(), "auto"), layout, eval_set.codebase)

    return kept_answers(name, [model_fingerprint(folder), asdict(layout)], open_completer, eval_set)


def first_clusters(eval_set: EvalSet, num_lines: int) -> EvalSet:
    """Return the fewest of the set's first clusters that hold `num_lines`."""
    for num_clusters in range(1, len(eval_set.clusters)):
        shorter = eval_set.shortened(num_clusters, num_clusters, validation_lines=0)
        if shorter.lines >= num_lines:
            return shorter
    return eval_set


def against_usual(generation: RunGeneration, eval_set: EvalSet, num_lines: int) -> None:
    """The peer is asked only the set's first lines, for which the others' answers are at hand."""
    print("The usual recipe")
    folder = generation.run_folder.with_name(f"{generation.run_folder.name}-usual")
    if not folder.exists() or folder.stat().st_mtime < generation.adapter.stat().st_mtime:
        minutes = max(generation.record.settings.train.minutes or 0, generation.training.seconds / 60)
        train_as_usual(generation, minutes, folder)
    rivals = {
        "tuned": answers_of("tuned", generation, "tuned", eval_set),
        BASELINE: answers_of(BASELINE, generation, "base", eval_set),
    }
    layouts = {"usual": usual_layout(generation), "usual, asked as the base is": generation.plan.layout.prefix_only()}
    for name, layout in layouts.items():
        answers = usual_answers(name, folder, layout, first_clusters(eval_set, num_lines))
        for rival, rival_answers in rivals.items():
            compare(f"{name} less {rival}", answers, rival_answers[: len(answers)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--holes", type=int, default=1000, help="in what `fit` held out; 0 leaves those out")
    parser.add_argument("--until", help="learn the repository as of this commit, and score the lines since too")
    parser.add_argument("--fresh", type=int, default=400, help="how many of those lines")
    parser.add_argument("--usual", type=int, default=0, help="train the usual recipe too, and ask it this many holes")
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
    if arguments.usual:
        against_usual(generation, held_out_set(generation, max(arguments.holes, arguments.usual)), arguments.usual)


if __name__ == "__main__":
    main()
