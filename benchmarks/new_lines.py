"""What does the first key of a new line cost, in tokens read and in time, without reading ahead?

Whole hunks of replayed commits are typed line by line. A hunk's first line is a jump to a new place, and is reported
apart. The systems take turns hunk by hunk, since a machine's speed drifts. Ratios are over the first system.

python benchmarks/new_lines.py smolagents go-sdk ripgrep
python benchmarks/new_lines.py smolagents go-sdk ripgrep --shapes Qwen/Qwen2.5-Coder-0.5B --hunks 4
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

import numpy as np
from commits import CPU, add_repositories, open_completer, replayed, with_reading
from common import BASE

from repotune.core.config.sections import PromptSettings
from repotune.core.corpus.document import Hole
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.replay import CommitReplay
from repotune.core.engine.assembly import make_completer
from repotune.core.engine.completer import Completer, Options
from repotune.core.engine.engine import DEFAULT_CONTEXT
from repotune.core.model.decoders.protocol import Decoder, Feed
from repotune.core.model.folders import locate_tokenizer
from repotune.core.model.loading import Model, build_decoder
from repotune.core.model.shapes import SHAPES
from repotune.core.prompt.context.replayed import ReplayedCodebase
from repotune.core.prompt.families import with_markers
from repotune.core.prompt.layout import choose_layout
from repotune.core.prompt.reading import EACH_LINE_ANEW, IN_BLOCKS, WHOLE, Reading
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.open_model import DEFAULT_THRESHOLD
from repotune.evaluate.replayed import whole_hunks

LARGER = "HuggingFaceTB/SmolLM2-360M"
MOST_LINES_OF_A_HUNK = 60
OPTIONS = Options(scope="line", threshold=DEFAULT_THRESHOLD)
FORCING_LOGIT = 100.0


class Watched:
    """A decoder that counts the tokens which it is fed. If it is told the `truth`, it writes that."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self.num_tokens = 0
        self.truth: Sequence[int] = ()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._decoder, name)

    def forward(self, feeds: Sequence[Feed]) -> list[np.ndarray]:
        outputs = self._decoder.forward(feeds)
        for feed, logits in zip(feeds, outputs, strict=True):
            self.num_tokens += len(feed.ids) - feed.outputs
            following = self.truth[len(feed.cache.ids) - feed.outputs + 1 :]
            for row, token in zip(logits, following, strict=False):
                row[token] = FORCING_LOGIT
        return outputs


@dataclass
class Costs:
    tokens: list[int] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def waits(self) -> np.ndarray:
        """Return the mean, the median and the 95th percentile, in seconds."""
        return np.array([np.mean(self.seconds), *np.quantile(self.seconds, [0.5, 0.95])])

    def describe(self, reference: "Costs") -> str:
        waits = zip(("mean", "median", "95th"), self.waits(), reference.waits() / self.waits(), strict=True)
        times = ", ".join(f"{name} {1000 * seconds:.0f} ms ({ratio:.1f}x)" for name, seconds, ratio in waits)
        return f"{len(self.tokens)} with {np.mean(self.tokens):.0f} tokens read; {times}"


@dataclass
class System:
    loaded: Completer
    reading: Reading
    is_forced: bool = False
    next_lines: Costs = field(default_factory=Costs)
    jumps: Costs = field(default_factory=Costs)

    def type_hunk(self, hunk: Sequence[Hole], codebase: ReplayedCodebase) -> None:
        """Each hunk starts with empty caches, so no jump gains from the one before."""
        decoder = Watched(self.loaded.engine.model.decoder)
        completer = with_reading(self.loaded, self.reading, codebase)
        completer.engine.model = replace(completer.engine.model, decoder=decoder)  # type: ignore[arg-type]
        codebase.snapshot_at(hunk[0], completer.engine.tokenizer)  # a server's index is ready before the key
        for number, line in enumerate(hunk):
            if self.is_forced:  # another completer does this, or the search would be remembered
                prompt = with_reading(self.loaded, self.reading, codebase).prompt(line)
                decoder.truth = [*prompt.ids, *prompt.answer_ids(completer.engine.tokenizer, line.middle + "\n")]
            decoder.num_tokens = 0
            started = time.perf_counter()
            completer.complete_holes([(line, OPTIONS)])
            costs = self.next_lines if number else self.jumps
            costs.seconds.append(time.perf_counter() - started)
            costs.tokens.append(decoder.num_tokens)


def real_systems() -> dict[str, System]:
    small = open_completer(BASE)
    return {
        "135M, each line anew": System(small, EACH_LINE_ANEW),
        "135M, whole": System(small, WHOLE),
        "135M, blocks": System(small, IN_BLOCKS),
        "360M, blocks": System(open_completer(LARGER), IN_BLOCKS),
    }


def random_systems(name: str) -> dict[str, System]:
    """Random weights in a base's shapes and in PSM order, with SmolLM2's tokenizer."""
    shape = SHAPES[name]
    tokenizer, family = with_markers(Tokenizer.load(locate_tokenizer(BASE)))
    decoder = build_decoder(shape.config, shape.random_weights(), CPU, "auto")
    layout = choose_layout(PromptSettings(), family, True, DEFAULT_CONTEXT, on_cpu=True).with_path()
    loaded = make_completer(Model(decoder, tokenizer, np.empty(0)), layout)
    return {"each line anew": System(loaded, EACH_LINE_ANEW, True), "blocks": System(loaded, IN_BLOCKS, True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_repositories(parser)
    parser.add_argument("--hunks", type=int, default=10, help="of each repository, with two lines or more")
    parser.add_argument("--shapes", choices=SHAPES, help="time random weights in this base's shapes")
    arguments = parser.parse_args()
    systems = random_systems(arguments.shapes) if arguments.shapes else real_systems()
    for repository in arguments.repositories:
        replay = CommitReplay(replayed(repository, arguments.since))
        codebase = ReplayedCodebase(replay)
        hunks = [hunk for hunk in whole_hunks(replay, "test", Languages(), 0) if 1 < len(hunk) <= MOST_LINES_OF_A_HUNK]
        for hunk in Random(0).sample(hunks, min(arguments.hunks, len(hunks))):
            for system in systems.values():
                system.type_hunk(hunk, codebase)
    reference = next(iter(systems.values()))
    for name, system in systems.items():
        print(f"{name}\n  next lines: {system.next_lines.describe(reference.next_lines)}")
        print(f"  jumps: {system.jumps.describe(reference.jumps)}")


if __name__ == "__main__":
    main()
