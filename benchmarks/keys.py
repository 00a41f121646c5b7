"""What do snippets and the blend cost at each key, and does the engine save what the fast replay says?

python benchmarks/keys.py path/to/ripgrep
"""

import argparse
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from common import BASE

from repotune.core.config.sections import CorpusSettings, Runtime
from repotune.core.corpus.document import Hole
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import scan
from repotune.core.engine.completer import Completer, Options
from repotune.core.model.folders import locate
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.runs.open_model import DEFAULT_THRESHOLD
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import whole_line
from repotune.evaluate.keyboard import TypedLine, replay_typing
from repotune.evaluate.passes import LinePass
from repotune.evaluate.replayed import LINES_PER_RUN
from repotune.evaluate.systems import LocalSystems

OPTIONS = Options(scope="line", threshold=DEFAULT_THRESHOLD)


@dataclass
class Typist:
    """Someone who types lines key by key, and accepts each suggestion that is right."""

    completer: Completer
    first_key_seconds: list[float] = field(default_factory=list)
    later_key_seconds: list[float] = field(default_factory=list)
    """Only keys that the model answers are timed."""
    num_characters: int = 0
    num_saved_characters: int = 0
    num_shown: int = 0
    num_right: int = 0

    def type_line(self, line: Hole) -> None:
        self.num_characters += len(line.middle)
        seconds = []
        cursor = line.start
        while cursor < line.end:
            started = time.perf_counter()
            completion = self.completer.complete(line.text[:cursor], line.suffix, line.path, OPTIONS)
            text = completion.text
            if not completion.typed_through:
                seconds.append(time.perf_counter() - started)
                if text:
                    self.num_shown += 1
            if text and line.text.startswith(text, cursor, line.end):
                self.num_saved_characters += len(text) - 1  # accepting takes a key
                self.num_right += 1
                cursor += len(text)
            else:
                cursor += 1
        self.first_key_seconds += seconds[:1]
        self.later_key_seconds += seconds[1:]

    def describe(self) -> str:
        later_ms = 1000 * np.median(self.later_key_seconds)
        first_ms = 1000 * np.median(self.first_key_seconds)
        share_saved = self.num_saved_characters / self.num_characters
        share_right = self.num_right / max(1, self.num_shown)
        return (
            f"{later_ms:.1f} ms within a line, {first_ms:.0f} ms for its first key; "
            f"saves {share_saved:.1%}, and {share_right:.1%} of {self.num_shown} shown are right"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--lines", type=int, default=60)
    arguments = parser.parse_args()
    corpus = scan([arguments.repository], CorpusSettings())
    eval_set = EvalSet.draw(corpus, Languages(), LINES_PER_RUN * arguments.lines, seed=0)
    lines = [whole_line(hole) for hole in eval_set.first_lines(arguments.lines)]
    systems = LocalSystems(locate(arguments.base), arguments.base, Runtime())
    live = Codebase()
    with_context = systems.completer("base", live)
    typists = {"no context": Typist(systems.completer("base", None)), "the defaults": Typist(with_context)}
    for line in lines:  # in turns, since a machine's speed drifts
        live.replace(eval_set.codebase.snapshot_at(line, with_context.engine.tokenizer))
        for typist in typists.values():
            typist.type_line(line)
    for name, typist in typists.items():
        print(f"{name}: {typist.describe()}")
    replayed = systems.completer("base", eval_set.codebase)
    fast = replay_typing([TypedLine.of(LinePass.over(replayed, line)) for line in lines], DEFAULT_THRESHOLD)
    print(f"the fast replay: saves {fast.share_saved:.1%}, and {fast.share_right:.1%} of {fast.shown} shown are right")


if __name__ == "__main__":
    main()
