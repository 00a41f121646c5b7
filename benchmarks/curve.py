"""What does training add to the untuned base with retrieval, by the number of tokens that it reads?

Each repository is fitted as of --since, with the default settings, and scored on its later commits as they were typed.
Runs and scores are kept under --out, so the same command goes on, and a later one may ask for more.

python benchmarks/curve.py smolagents go-sdk ripgrep --tokens 330000 --usual 10
python benchmarks/curve.py go-sdk --tokens 66000 330000 2000000 --others smolagents ripgrep
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from commits import CPU, add_repositories, open_completer, replayed, runs_of_lines, with_reading
from common import BASE, train_unscored
from line_scores import LineScore, describe, difference, difference_by_kind, score_line
from usual import train_as_usual, usual_layout

from repotune.core import storage
from repotune.core.config.settings import Settings
from repotune.core.corpus.git import Git
from repotune.core.corpus.replay import CommitReplay
from repotune.core.engine.assembly import make_completer
from repotune.core.engine.completer import Completer
from repotune.core.model.loading import load_model
from repotune.core.progress import bar, show_notes
from repotune.core.prompt.context.replayed import ReplayedCodebase
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.reading import IN_BLOCKS
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.run import Run
from repotune.evaluate.drift import plain_text_loss, unrelated_code
from repotune.export.building import build_model_folder

UNTUNED = "untuned"


@dataclass(frozen=True)
class Scored:
    lines: list[LineScore]
    unrelated_loss: float


class Study:
    """The runs and the scores of one repository."""

    def __init__(self, repository: Path, arguments: argparse.Namespace) -> None:
        self._repository = repository
        self._arguments = arguments
        self._folder = arguments.out / Path(arguments.base).name / repository.resolve().name

    def systems(self) -> Iterator[tuple[str, Scored]]:
        arguments = self._arguments
        yield self._scored(UNTUNED, lambda: open_completer(arguments.base))
        for tokens in arguments.tokens:
            yield self._scored_fit(f"{tokens} tokens", [self._repository], tokens)
        if arguments.others:
            tokens = arguments.other_tokens
            yield self._scored_fit(f"{tokens} tokens of other code", arguments.others, tokens)
        if arguments.usual:
            like = self._fit(f"{arguments.tokens[0]} tokens", [self._repository], arguments.tokens[0])
            name = f"the usual recipe for {arguments.usual:g} minutes"
            model = self._path(name)
            if not model.exists():
                train_as_usual(like, arguments.usual, model)
            yield self._scored(name, lambda: _completer(model, usual_layout(like)))
            yield self._scored(f"{name} asked as ours is", lambda: _completer(model, like.plan.layout))

    def _scored_fit(self, name: str, sources: Sequence[Path], tokens: int) -> tuple[str, Scored]:
        return self._scored(name, lambda: open_completer(str(self._fit(name, sources, tokens).model)))

    def _fit(self, name: str, sources: Sequence[Path], tokens: int) -> RunGeneration:
        """A finished run in the same place is taken as it is, so a `repotune fit` by the clock can be scored too."""
        folder = self._path(name)
        if Run.exists(folder) and Run.open(folder).lineage:
            generation = Run.open(folder).lineage[0]
        else:
            until = Git(self._repository).commit(self._arguments.since) if sources == [self._repository] else None
            values = {"base": self._arguments.base, "train": {"tokens": tokens}, "corpus": {"until": until}}
            generation = train_unscored(sources, Settings.model_validate(values), folder)
        build_model_folder(generation)
        return generation

    def _scored(self, name: str, open_system: Callable[[], Completer]) -> tuple[str, Scored]:
        file = self._path(f"{name} on {self._arguments.lines} lines.json")
        if not file.exists():
            completer = with_reading(open_system(), IN_BLOCKS, ReplayedCodebase(self._replay))
            lines = list(chain(*runs_of_lines(self._replay, "test", self._arguments.lines)))
            scores = []
            with bar(f"Scoring {name}", len(lines)) as advance:
                for line in lines:
                    scores.append(score_line(completer, line))
                    advance(len(scores), "")
            unrelated_loss = plain_text_loss(completer.engine, unrelated_code([])) or 0.0
            self._folder.mkdir(parents=True, exist_ok=True)
            storage.write_text(file, json.dumps(asdict(Scored(scores, unrelated_loss))))
        stored = json.loads(file.read_text())
        return name, Scored([LineScore(**score) for score in stored["lines"]], stored["unrelated_loss"])

    @cached_property
    def _replay(self) -> CommitReplay:
        return CommitReplay(replayed(self._repository, self._arguments.since))

    def _path(self, name: str) -> Path:
        return self._folder / name.replace(" ", "-")


def _completer(model: Path, layout: Layout) -> Completer:
    return make_completer(load_model(model, CPU, "auto"), layout)


def show(title: str, systems: dict[str, list[Scored]]) -> None:
    """Each system has a score for each repository. The usual recipe is also set against the first of our fits."""
    lines = {name: [line for own in scored for line in own.lines] for name, scored in systems.items()}
    print(f"{title}: {len(lines[UNTUNED])} lines of {len({line.commit for line in lines[UNTUNED]})} commits")
    print(f"  {UNTUNED}: {describe(lines[UNTUNED])}")
    tuned = [name for name in systems if name != UNTUNED]
    for name in tuned:
        pairs = zip(systems[name], systems[UNTUNED], strict=True)
        drifts = ", ".join(f"{ours.unrelated_loss - base.unrelated_loss:+.3f}" for ours, base in pairs)
        print(f"  {name}: {describe(lines[name])}; on unrelated code {drifts}")
        print(f"    over {UNTUNED}: {difference(lines[name], lines[UNTUNED])}")
        print(f"    by kind of token: {difference_by_kind(lines[name], lines[UNTUNED])}", flush=True)
        if name.startswith("the usual"):
            print(f"    {tuned[0]} over this: {difference(lines[tuned[0]], lines[name])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_repositories(parser)
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--tokens", type=int, nargs="*", default=[330_000], help="the budget of each fit")
    parser.add_argument("--others", type=Path, nargs="+", help="train on these too, in place of the repository")
    parser.add_argument("--other-tokens", type=int, default=330_000)
    parser.add_argument("--usual", type=float, help="train Trainer and PEFT for so many minutes, on an idle machine")
    parser.add_argument("--lines", type=int, default=300, help="of each repository")
    parser.add_argument("--out", type=Path, default=Path("runs/curve"))
    arguments = parser.parse_args()
    show_notes()
    pooled = defaultdict(list)
    for repository in arguments.repositories:
        systems = dict(Study(repository, arguments).systems())
        show(repository.name, {name: [scored] for name, scored in systems.items()})
        for name, scored in systems.items():
            pooled[name].append(scored)
    if len(arguments.repositories) > 1:
        show("All together", pooled)


if __name__ == "__main__":
    main()
