"""Does ten minutes of `fit` beat the base with retrieval, on held-out files or on code that was written later?

python benchmarks/verdict.py path/to/smolagents --usual
python benchmarks/verdict.py path/to/smolagents --until 342a8ea0
"""

import argparse
import resource
import subprocess
import sys
from pathlib import Path

from headline import answers, baseline, compare, with_holes
from usual import layout_of, train_as_usual

from repotune.corpus.snapshot import load_corpus
from repotune.pipeline.evaluating import fresh_exam
from repotune.pipeline.judging import Exam
from repotune.pipeline.run import Run
from repotune.progress import show_notes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--holes", type=int, default=1000)
    parser.add_argument("--until", help="learn the repository as of this commit, and score the lines written since")
    parser.add_argument("--usual", action="store_true", help="train and score the usual recipe too")
    parser.add_argument("--run", type=Path, help="the run's folder; a finished one is only scored")
    arguments = parser.parse_args()
    show_notes()
    repository, until = arguments.repository, arguments.until
    folder = arguments.run or Path("runs", repository.resolve().name + (f"-{until}" if until else ""))
    if not (folder / "report.json").exists():  # the same command again goes on from what is there
        options = ["--base", arguments.base, "--minutes", str(arguments.minutes), "--out", folder, "--holes", "4"]
        options += ["--until", until] if until else []
        subprocess.run([sys.executable, "-m", "repotune", "fit", repository, *options], check=True, stdout=sys.stderr)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(f"fit took {peak / 1e9:.1f} GB at the peak")
    run = Run.open(folder)
    learned, settings, training = load_corpus(run.corpus), with_holes(run, arguments.holes), run.training
    exam = fresh_exam([repository], settings, until, learned) if until else Exam(learned, settings)
    print(f"{run.name}: {run.plan.steps} steps, {training.passes:.2f} passes, {training.seconds / 60:.1f} minutes")
    tuned, untuned = answers("tuned", run.model, run.plan.layout, exam), baseline(run, exam)
    compare("tuned less base_retrieval", tuned, untuned)
    if arguments.usual:
        peer = folder.with_name(f"{folder.name}-usual")
        if not peer.exists() or peer.stat().st_mtime < run.model.stat().st_mtime:
            train_as_usual(run, max(run.record.settings.train.minutes or 0, training.seconds / 60), peer)
        for name, layout in (("usual", layout_of(run)), ("usual, asked as the base is", run.plan.layout.prefix_only())):
            compare(f"tuned less {name}", tuned, answers(name, peer, layout, exam))


if __name__ == "__main__":
    main()
