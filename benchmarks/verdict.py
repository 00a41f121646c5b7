"""Does ten minutes of `fit` beat the base with retrieval, on held-out files and on code that was written later?

python benchmarks/verdict.py path/to/smolagents --usual 400
python benchmarks/verdict.py path/to/go-sdk --until bcbfe0c
"""

import argparse
import resource
import subprocess
import sys
from pathlib import Path

from common import BASE, peak_bytes
from headline import answers, baseline, compare, with_holes
from usual import layout_of, train_as_usual

from repotune.app.evaluating import fresh_eval_set
from repotune.app.scoring import open_eval_set
from repotune.core.progress import show_notes
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.evaluate.eval_set import EvalSet


def against_baseline(title: str, run: Run, eval_set: EvalSet) -> None:
    print(title)
    compare(
        "tuned less base_retrieval", answers("tuned", run.model, run.plan.layout, eval_set), baseline(run, eval_set)
    )


def against_usual(run: Run, eval_set: EvalSet, holes: int) -> None:
    """On the first of the set's holes, for which the others' answers are at hand."""
    print("The usual recipe")
    peer = run.folder.with_name(f"{run.folder.name}-usual")
    if not peer.exists() or peer.stat().st_mtime < run.adapter.stat().st_mtime:
        train_as_usual(run, max(run.record.settings.train.minutes or 0, run.training.seconds / 60), peer)
    others = {
        "tuned": answers("tuned", run.model, run.plan.layout, eval_set),
        "base_retrieval": baseline(run, eval_set),
    }
    fewer = open_eval_set(eval_set.corpus, with_holes(run, holes))
    for name, layout in (("usual", layout_of(run)), ("usual, asked as the base is", run.plan.layout.prefix_only())):
        own = answers(name, peer, layout, fewer)
        for other, given in others.items():
            by_hole = {answer.hole: answer for answer in given}
            both = [answer for answer in own if answer.hole in by_hole]
            compare(f"{name} less {other}", both, [by_hole[answer.hole] for answer in both])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--holes", type=int, default=1000, help="in held-out files; 0 leaves those out")
    parser.add_argument("--until", help="learn the repository as of this commit, and score the lines since too")
    parser.add_argument("--fresh", type=int, default=400, help="how many of those lines")
    parser.add_argument("--usual", type=int, default=0, help="train the usual recipe too, and ask it this many holes")
    parser.add_argument("--run", type=Path, help="the run's folder; a finished one is only scored")
    arguments = parser.parse_args()
    show_notes()
    repository, until = arguments.repository, arguments.until
    folder = arguments.run or Path("runs", repository.resolve().name + (f"-{until}" if until else ""))
    if not (folder / "report.json").exists():  # the same command again goes on from what is there
        options = ["--base", arguments.base, "--minutes", str(arguments.minutes), "--out", folder, "--holes", "4"]
        options += ["--until", until] if until else []
        subprocess.run([sys.executable, "-m", "repotune", "fit", repository, *options], check=True, stdout=sys.stderr)
        peak = peak_bytes(resource.getrusage(resource.RUSAGE_CHILDREN))
        print(f"fit took {peak / 1e9:.1f} GB at the peak")
    run = Run.open(folder)
    learned, training = load_corpus(run.corpus), run.training
    print(f"{run.name}: {len(training.losses)} steps, {training.passes:.2f} passes, {training.seconds / 60:.1f} min")
    if arguments.holes:
        against_baseline("Held-out files", run, open_eval_set(learned, with_holes(run, arguments.holes)))
    if until and arguments.fresh:
        against_baseline(
            "Fresh code", run, fresh_eval_set([repository], with_holes(run, arguments.fresh), until, learned)
        )
    if arguments.usual:
        against_usual(
            run, open_eval_set(learned, with_holes(run, max(arguments.holes, arguments.usual))), arguments.usual
        )


if __name__ == "__main__":
    main()
