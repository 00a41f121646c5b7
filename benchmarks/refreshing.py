"""Do weekly refreshes keep up with a new fit? Both end at one commit, and are scored on lines written after it.

The given run is the new fit, and was made with --until. The run to refresh gets the same settings and budget, as of the
first week. A broken-off benchmark goes on where it was.

python benchmarks/refreshing.py runs/go-sdk-bcbfe0c --out runs/go-sdk-weekly
"""

import argparse
import json
import subprocess
import sys
import time
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path
from statistics import fmean

from common import train_unscored
from headline import answers_of, compare, fit_of, fresh_set

from repotune.app.training.driver import build_trained
from repotune.core import storage
from repotune.core.progress import show_notes
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.run import Run


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, text=True, stdout=subprocess.PIPE).stdout.strip()


def weekly_commits(repository: Path, last: str, weeks: int) -> list[str]:
    """Return the commit that each week starts at, the oldest first, and then `last`."""
    git = ("git", "-C", repository)
    end = datetime.fromisoformat(output_of(*git, "log", "-1", "--format=%cI", last))
    days = [(end - timedelta(weeks=weeks_ago)).isoformat() for weeks_ago in range(weeks, -1, -1)]
    return [output_of(*git, "rev-list", "-1", "--first-parent", f"--before={day}", last) for day in days]


def fit_as_of(new_fit: RunGeneration, commit: str, out: Path) -> RunGeneration:
    """The fit is not scored, so no verdict on a few lines can put the base in its place."""
    settings = new_fit.record.settings
    earlier_corpus = settings.corpus.model_copy(update={"until": commit})
    return build_trained(
        train_unscored(new_fit.repositories, settings.model_copy(update={"corpus": earlier_corpus}), out)
    )


def refresh_at_each(commits: list[str], run: Path, flags: list[str]) -> None:
    log = run / "weeks.json"
    weeks = json.loads(log.read_text()) if log.exists() else []
    for commit in commits[len(weeks) :]:
        started = time.perf_counter()
        week = json.loads(output_of(sys.executable, "-m", "repotune", "refresh", run, "--until", commit, *flags))
        week["seconds"] = time.perf_counter() - started
        weeks.append(week)
        storage.write_text(log, json.dumps(weeks))
        print(f"Week {len(weeks)}, {week['seconds']:.0f} s: {week['summary']}", flush=True)
    print(dict(Counter(week["outcome"] for week in weeks)))
    training_seconds = [week["seconds"] for week in weeks if week["outcome"] != "unchanged"]
    if training_seconds:
        print(f"{fmean(training_seconds):.0f} s for each refresh that trained")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="a folder for the run that is refreshed")
    parser.add_argument("--weeks", type=int, default=13)
    parser.add_argument("--steps", help="for each refresh, in place of its usual minutes")
    parser.add_argument("--lines", type=int, default=500)
    arguments = parser.parse_args()
    show_notes()
    new_fit = fit_of(arguments.run)
    eval_set = fresh_set(new_fit, arguments.lines)
    [repository] = new_fit.repositories
    first_commit, *later_commits = weekly_commits(repository, new_fit.record.commit or "HEAD", arguments.weeks)
    old_fit = fit_as_of(new_fit, first_commit, arguments.out)
    flags = ["--json", "--steps", arguments.steps] if arguments.steps else ["--json"]
    refresh_at_each(later_commits, arguments.out, flags)

    refreshed = answers_of("refreshed", Run.open(arguments.out).served, "tuned", eval_set)
    for name, generation in {"the new fit": new_fit, "never refreshed": old_fit}.items():
        compare(f"refreshed less {name}", refreshed, answers_of(name, generation, "tuned", eval_set))


if __name__ == "__main__":
    main()
