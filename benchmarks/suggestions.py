"""How good are the suggestions that an editor gets, on replayed commits?

Each line is asked for by hand at every cursor, and each passage is typed key by key with automatic suggestions.

python benchmarks/suggestions.py smolagents go-sdk ripgrep --out all.json
python benchmarks/suggestions.py smolagents go-sdk --without search --against all.json
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path
from statistics import fmean, median, quantiles
from unittest.mock import patch

import numpy as np
from commits import add_repositories, open_completer, replayed, runs_of_lines, with_reading
from common import BASE
from language_servers import offered_names
from typist import Passage, Tally, passages_of, type_passage

from repotune.core.corpus.document import Hole
from repotune.core.corpus.holes import cursors_in, touches_mask
from repotune.core.corpus.replay import CommitReplay
from repotune.core.engine.completer import Completer, Options
from repotune.core.engine.scheduler import run_one
from repotune.core.engine.showing import net_keys
from repotune.core.progress import bar, show_notes
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.context.replayed import ReplayedCodebase
from repotune.core.prompt.reading import IN_BLOCKS
from repotune.core.runs.open_model import DEFAULT_THRESHOLD
from repotune.evaluate.holes import LONGEST_MIDDLE
from repotune.evaluate.scoring import MAX_TOKENS
from repotune.evaluate.slices import Names

RESAMPLES = 2000
ABLATIONS = {
    "search": [patch("repotune.core.engine.completer._MIN_CHANCE_TO_SEARCH", 2.0)],
    "edits": [
        patch("repotune.core.prompt.context.reach.lines_not_in", return_value=()),
        patch("repotune.core.prompt.context.replayed.with_edit", return_value=()),
    ],
}

Counts = dict[str, dict[str, tuple[float, float]]]
"""For each measure and each commit, a numerator and a denominator."""


class Scores:
    def __init__(self) -> None:
        self.counts: Counts = defaultdict(dict)
        self.seconds: list[float] = []

    def add(self, measure: str, hole: Hole, count: float, total: float = 1) -> None:
        old_count, old_total = self.counts[measure].get(hole.commit, (0, 0))
        self.counts[measure][hole.commit] = (old_count + count, old_total + total)

    def add_line(self, line: Hole, answers: dict[int, list[str]], names: Names, suffix: str = "") -> None:
        """`answers` has the suggestion and its alternatives at each cursor. Each line counts the same."""
        ranked = {}
        for start, texts in answers.items():
            ranked[start] = [text.strip() == line.text[start : line.end].strip() for text in texts]
        if ranked:
            self.add(f"exact match{suffix}", line, fmean(right[0] for right in ranked.values()))
            self.add(f"within three{suffix}", line, fmean(any(right) for right in ranked.values()))
        needy = [right[0] for start, right in ranked.items() if names.needs_another_file(replace(line, start=start))]
        if needy:
            self.add(f"name from another file{suffix}", line, fmean(needy))

    def add_passage(self, passage: Passage, tally: Tally, names: Names) -> None:
        hole = passage.hole
        num_wrong = len(tally.shown) - tally.right
        self.add("characters saved", hole, tally.accepted_keys - tally.right, tally.keys)
        self.add("keys saved, net", hole, net_keys(tally.accepted_keys, tally.right, num_wrong), tally.keys)
        self.add("right when shown", hole, tally.right, len(tally.shown))
        self.add("its mean confidence", hole, tally.expected_right, len(tally.shown))
        self.add("accepted in several lines", hole, tally.accepted_keys_in_blocks, tally.accepted_keys)
        self.add("shown, of all keys", hole, len(tally.shown), tally.keys)
        for cursor, text in tally.shown:
            self.add("with a name that exists nowhere", hole, names.invents(replace(hole, start=cursor), text))
        self.seconds += tally.seconds


def answers_at_cursors(
    completer: Completer, line: Hole, offered: dict[int, list[str]] | None = None
) -> dict[int, list[str]]:
    options = Options(MAX_TOKENS, "line", is_manual=True)
    answers = {}
    for start in cursors_in(line.text, line.start, line.end):
        if line.end - start <= LONGEST_MIDDLE and not touches_mask(line.text, start, line.end):
            names = (offered or {}).get(start, [])
            found = run_one(completer.complete_steps(line.text[:start], line.suffix, line.path, options, names=names))
            answers[start] = [found.text, *found.alternatives]
    return answers


def score(repository: Path, loaded: Completer, arguments: argparse.Namespace, scores: Scores) -> None:
    corpus = replayed(repository, arguments.since)
    replay = CommitReplay(corpus)
    names = Names(corpus.documents, replay)
    moments = ReplayedCodebase(replay)
    live = Codebase()
    completer = with_reading(loaded, IN_BLOCKS, live)
    runs = runs_of_lines(replay, "test", arguments.lines)
    all_lines = list(chain(*runs))
    offered = (
        dict(zip(all_lines, offered_names(repository, replay, all_lines), strict=True))
        if arguments.language_servers
        else {}
    )
    with bar(repository.name, len(runs)) as advance:
        for number, lines in enumerate(runs, 1):
            live.replace(moments.snapshot_at(lines[0], completer.engine.tokenizer))
            for passage in passages_of(lines, replay) if "typing" in arguments.measures else ():
                scores.add_passage(
                    passage, type_passage(completer, passage, Options(threshold=DEFAULT_THRESHOLD)), names
                )
            for line in lines if "lines" in arguments.measures else ():
                scores.add_line(line, answers_at_cursors(completer, line), names)
                if offered:
                    helped = answers_at_cursors(completer, line, offered[line])
                    scores.add_line(line, helped, names, ", with a language server")
            advance(number, "")


def share(counts: Sequence[tuple[float, float]] | np.ndarray) -> np.ndarray:
    totals = np.sum(counts, axis=-2)
    shares: np.ndarray = totals[..., 0] / np.maximum(totals[..., 1], 1e-9)
    return shares


def show(counts: Counts, other: Counts) -> None:
    """Print each measure, and its difference from the `other` on the commits that both have, with a 95% interval."""
    for measure, ours in counts.items():
        text = f"{measure}: {share([*ours.values()]):.1%}"
        theirs = other.get(measure) or other.get(measure.partition(", with a language")[0])
        if theirs:
            pairs = np.array([(own, theirs.get(commit, (0, 0))) for commit, own in ours.items()]).swapaxes(0, 1)
            drawn = pairs[:, np.random.default_rng(0).integers(len(ours), size=(RESAMPLES, len(ours)))]
            low, high = 100 * np.quantile(share(drawn[0]) - share(drawn[1]), (0.025, 0.975))
            difference = 100 * (share(pairs[0]) - share(pairs[1]))
            text += f" against {share(pairs[1]):.1%}, {difference:+.1f} ({low:+.1f} to {high:+.1f})"
        print(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_repositories(parser)
    parser.add_argument("--model", default=BASE)
    parser.add_argument("--lines", type=int, default=300, help="of each repository")
    parser.add_argument("--measures", nargs="+", default=["lines", "typing"], choices=["lines", "typing"])
    parser.add_argument("--language-servers", action="store_true", help="ask pyright and gopls too, from PATH")
    parser.add_argument("--without", nargs="+", default=[], choices=ABLATIONS)
    parser.add_argument("--out", type=Path, help="keep the counts in this file")
    parser.add_argument("--against", type=Path, help="the counts of a run with the same --lines")
    arguments = parser.parse_args()
    show_notes()
    loaded = open_completer(arguments.model, mapped=True)
    scores = Scores()
    with ExitStack() as patches:
        for ablation in chain(*(ABLATIONS[name] for name in arguments.without)):
            patches.enter_context(ablation)
        for repository in arguments.repositories:
            score(repository, loaded, arguments, scores)
    if arguments.out:
        arguments.out.write_text(json.dumps(scores.counts))
    show(scores.counts, json.loads(arguments.against.read_text()) if arguments.against else {})
    if scores.seconds:
        slow = quantiles(scores.seconds, n=20)[-1]
        print(
            f"a key within a line: median {1000 * median(scores.seconds):.1f} ms, 95th percentile {1000 * slow:.0f} ms"
        )


if __name__ == "__main__":
    main()
