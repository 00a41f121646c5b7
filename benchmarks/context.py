"""What do snippets, the blend and training each add, on lines that were written after a commit?

Each run was fitted with that commit as --until.

python benchmarks/context.py runs/smolagents-342a8ea0 runs/go-sdk-bcbfe0c runs/ripgrep-119a58a4
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from headline import fit_of, fresh_set, gain

from repotune.core.config.sections import Runtime
from repotune.core.corpus.document import Hole
from repotune.core.corpus.languages import Languages
from repotune.core.engine.completer import Completer
from repotune.core.progress import bar, show_notes
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.open_model import DEFAULT_THRESHOLD
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import headline_holes
from repotune.evaluate.keyboard import TypedLine, replay_typing
from repotune.evaluate.passes import LinePass
from repotune.evaluate.report import BASELINE
from repotune.evaluate.scoring import Answer, answer_holes
from repotune.evaluate.slices import Names, holds_a_word
from repotune.evaluate.systems import LocalSystems

TYPING_SYSTEMS = (BASELINE, "tuned")


@dataclass
class Result:
    """One system's answers to the lines of one repository."""

    names: Names
    answers: list[Answer] = field(default_factory=list)
    typed: list[TypedLine] = field(default_factory=list)

    def ask(self, name: str, completer: Completer, hole: Hole, languages: Languages) -> None:
        def record_typing(line: LinePass) -> None:
            if name in TYPING_SYSTEMS:
                self.typed.append(TypedLine.of(line))

        self.answers += answer_holes(name, completer, [[hole]], languages, record_typing)


def untuned_systems(with_retrieval: Completer, ablation: bool) -> dict[str, Completer]:
    """The systems share an engine, so the last one finds its prompts cached."""
    engine = with_retrieval.engine
    builder = with_retrieval.builder
    without_blend = replace(builder.layout, blend=False)
    systems = {"base": Completer(engine, PromptBuilder(engine.tokenizer, without_blend))}
    if ablation:
        systems["snippets alone"] = Completer(engine, PromptBuilder(engine.tokenizer, without_blend, builder.codebase))
    systems[BASELINE] = with_retrieval
    return systems


def ask_all(systems: dict[str, Completer], eval_set: EvalSet) -> dict[str, Result]:
    names = Names(eval_set.corpus.documents, eval_set.replay)
    results = {name: Result(names) for name in systems}
    holes = headline_holes(*eval_set.clusters)
    with bar("Asking", len(holes)) as advance:
        for number, hole in enumerate(holes, 1):
            for name, completer in systems.items():
                results[name].ask(name, completer, hole, eval_set.languages)
            advance(number, "")
    return results


def measure(generation: RunGeneration, num_lines: int, ablation: bool) -> dict[str, Result]:
    eval_set = fresh_set(generation, num_lines)
    local = LocalSystems.of(generation, Runtime())
    untuned = ask_all(untuned_systems(local.completer("base", eval_set.codebase), ablation), eval_set)
    tuned = ask_all({"tuned": local.completer("tuned", eval_set.codebase)}, eval_set)
    return untuned | tuned


def all_answers(results: list[Result]) -> list[Answer]:
    return [answer for result in results for answer in result.answers]


def exact_match(results: list[Result], in_slice: Callable[[Names, Hole], bool]) -> str:
    """Return the exact match over the cursors of a slice. All the cursors of a line together weigh one."""
    outcomes = []
    weights = []
    for result in results:
        for answer in result.answers:
            for start, is_right in answer.cursors.items():
                if in_slice(result.names, replace(answer.hole, start=start)):
                    outcomes.append(is_right)
                    weights.append(1 / len(answer.cursors))
    if not outcomes:
        return "none"
    return f"{fmean(outcomes, weights):.1%} of {len(outcomes)}"


def show(title: str, repositories: list[dict[str, Result]]) -> None:
    systems = {name: [results[name] for results in repositories] for name in repositories[0]}
    base_answers = all_answers(systems["base"])
    num_files = len({answer.hole.path for answer in base_answers})
    print(f"{title}: {len(base_answers)} lines in {num_files} files")
    print("Exact match, of so many cursors: all, with a word, with a name from another file")
    for name, results in systems.items():
        shares = [
            exact_match(results, lambda names, hole: True),
            exact_match(results, lambda names, hole: holds_a_word(hole)),
            exact_match(results, Names.needs_another_file),
        ]
        invented = fmean(
            result.names.invents(answer.hole, answer.text) for result in results for answer in result.answers
        )
        over_base = gain(all_answers(results), base_answers)
        print(f"{name:16}", *shares, f"made-up names {invented:.1%}", f"over base {over_base}", sep="  ")
    print(f"what training adds: {gain(all_answers(systems['tuned']), all_answers(systems[BASELINE]))}")
    for name in TYPING_SYSTEMS:
        typing = replay_typing([line for result in systems[name] for line in result.typed], DEFAULT_THRESHOLD)
        right = f"{typing.share_right:.1%} of {typing.shown} shown are right"
        print(f"{name}: saves {typing.share_saved:.1%}, and {right}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--lines", type=int, default=120, help="of each repository")
    parser.add_argument("--ablation", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    show_notes()
    repositories = []
    for generation in map(fit_of, arguments.runs):
        results = measure(generation, arguments.lines, arguments.ablation)
        show(generation.run_name, [results])
        repositories.append(results)
    if len(repositories) > 1:
        show("All together", repositories)


if __name__ == "__main__":
    main()
