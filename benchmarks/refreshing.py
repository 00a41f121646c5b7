"""Do weekly refreshes keep up with a new fit? Both end at one commit, and are scored on lines written after it.

The given run is the new fit, and was made with --until. A broken-off benchmark goes on where it was.

python benchmarks/refreshing.py runs/go-sdk-bcbfe0c --out runs/go-sdk-weekly
"""

import argparse
import json
import subprocess
import sys
import time
from collections import Counter
from datetime import datetime, timedelta
from itertools import chain
from pathlib import Path
from statistics import fmean

from context import gain

from repotune.app.evaluating import fresh_eval_set
from repotune.core import storage
from repotune.core.config.sections import Runtime
from repotune.core.config.settings import Settings
from repotune.core.progress import show_notes
from repotune.core.runs.generations import current
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import headline_holes
from repotune.evaluate.scoring import Answer, answer_holes, summarize
from repotune.evaluate.systems import LocalSystems


def output_of(*command: object) -> str:
    return subprocess.run([*map(str, command)], check=True, text=True, stdout=subprocess.PIPE).stdout.strip()


def weekly_commits(repository: Path, last: str, weeks: int) -> list[str]:
    """The oldest first, and one more than `weeks`."""
    git = ("git", "-C", repository)
    end = datetime.fromisoformat(output_of(*git, "log", "-1", "--format=%cI", last))
    days = [(end - timedelta(weeks=ago)).isoformat() for ago in range(weeks, -1, -1)]
    return [output_of(*git, "rev-list", "-1", "--first-parent", f"--before={day}", last) for day in days]


def refresh_weekly(new_fit: Run, out: Path, weeks: int) -> None:
    repotune, [repository] = (sys.executable, "-m", "repotune"), new_fit.record.sources
    first, *later = weekly_commits(Path(repository), new_fit.record.settings.corpus.until, weeks)
    if not (Run.exists(out) and Run.open(out).finished):
        output_of(
            *repotune, "fit", repository, "--base", new_fit.record.base, "--until", first, "--holes", 4, "--out", out
        )
    done = json.loads(log.read_text()) if (log := out / "weeks.json").exists() else []
    for commit in later[len(done) :]:
        started = time.perf_counter()
        week = json.loads(output_of(*repotune, "refresh", out, "--until", commit, "--json"))
        done.append(week | {"seconds": time.perf_counter() - started})
        storage.write_text(log, json.dumps(done))
        print(f"Week {len(done)}, {done[-1]['seconds']:.0f} s: {week['summary']}", flush=True)
    seconds = fmean(week["seconds"] for week in done if week["outcome"] != "unchanged")
    print(f"{dict(Counter(week['outcome'] for week in done))}; {seconds:.0f} s for each that trained")


def score(name: str, run: Run, eval_set: EvalSet) -> list[Answer]:
    completer = LocalSystems.of(run, Runtime()).completer("tuned", eval_set.codebase)
    clusters = [headline_holes(cluster) for cluster in eval_set.clusters]
    answers = list(chain(*answer_holes(name, completer, clusters, eval_set.languages)))
    scores = summarize(answers)
    print(f"{name}: {scores.exact_match:.1%} of {scores.cursors} cursors; perplexity {scores.middle_perplexity:.3f}")
    return answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="a folder for the run that is refreshed")
    parser.add_argument("--weeks", type=int, default=13)
    parser.add_argument("--lines", type=int, default=500)
    arguments = parser.parse_args()
    show_notes()
    new_fit = Run.open(arguments.run)
    if (since := new_fit.record.settings.corpus.until) is None:
        raise SystemExit(f"{new_fit.folder} was fitted without --until, so no line is newer than it.")
    refresh_weekly(new_fit, arguments.out, arguments.weeks)

    repositories, settings = [*map(Path, new_fit.record.sources)], Settings(eval={"holes": arguments.lines})
    eval_set = fresh_eval_set(repositories, settings, since, load_corpus(new_fit.corpus))
    refreshed = score("refreshed", Run.open(current(arguments.out)), eval_set)
    for name, run in {"the new fit": new_fit, "never refreshed": Run.open(arguments.out)}.items():
        print(f"refreshed, over {name}: {gain(refreshed, score(name, run, eval_set))}", flush=True)


if __name__ == "__main__":
    main()
