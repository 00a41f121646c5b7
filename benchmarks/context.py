"""What do context from the cursor, the blend and training each add, on lines that were written after a commit?

Each run was fitted with that commit as --until.

python benchmarks/context.py runs/smolagents-342a8ea0 runs/go-sdk-bcbfe0c runs/ripgrep-119a58a4
"""

import argparse
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

from repotune.app.evaluating import fresh_eval_set
from repotune.core.config.sections import Runtime
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Hole
from repotune.core.corpus.languages import Languages
from repotune.core.engine.completer import Completer
from repotune.core.progress import bar, show_notes
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context import cursor_context
from repotune.core.runs.opening import UNMEASURED_THRESHOLD
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import headline_holes
from repotune.evaluate.keyboard import TypedLine, replay_typing
from repotune.evaluate.passes import LinePass
from repotune.evaluate.scoring import Answer, answer_holes
from repotune.evaluate.slices import Names, holds_a_word
from repotune.evaluate.systems import LocalSystems
from repotune.evaluate.verdict import paired_interval

FULL = "with signatures"
WITHOUT_SIGNATURES = ("snippets by the cursor", "with the blend")


@dataclass(frozen=True)
class Result:
    """One system's, on the lines of one repository."""

    answers: list[Answer]
    typed: list[TypedLine]
    names: Names


def untuned_systems(completer: Completer, eval_set: EvalSet) -> dict[str, Completer]:
    """They share an engine, so the last ones find most of their prompts cached."""
    tokenizer, layout = completer.engine.tokenizer, replace(completer.builder.layout, blend=False)
    builders = {
        "base": PromptBuilder(tokenizer, layout),
        "snippets by the window": PromptBuilder(tokenizer, replace(layout, cursor_context=False), eval_set.codebase),
        "snippets by the cursor": PromptBuilder(tokenizer, layout, eval_set.codebase),
        "with the blend": completer.builder,
        FULL: completer.builder,
    }
    return {name: Completer(completer.engine, builder) for name, builder in builders.items()}


def ask(systems: dict[str, Completer], eval_set: EvalSet) -> dict[str, Result]:
    names, languages = Names(eval_set.corpus.documents), Languages()
    results = {name: Result([], [], names) for name in systems}

    def answer(name: str, holes: list[Hole]) -> None:
        def replay(line: LinePass) -> None:
            if name in (FULL, "tuned"):
                results[name].typed.append(TypedLine.of(line))

        with patch.object(cursor_context, "MOST_SIGNATURES", 0) if name in WITHOUT_SIGNATURES else nullcontext():
            results[name].answers.extend(answer_holes(name, systems[name], [holes], languages, after_pass=replay)[0])

    with bar("Asking", len(eval_set.clusters)) as advance:
        for number, cluster in enumerate(eval_set.clusters, 1):
            for hole in headline_holes(cluster):
                for name in systems:
                    answer(name, [hole])
            advance(number, "")
    return results


def measure(run: Run, lines: int, ablation: bool) -> dict[str, Result]:
    repositories, since = [*map(Path, run.record.sources)], run.record.settings.corpus.until
    if since is None:
        raise SystemExit(f"{run.folder} was fitted without --until, so no line is newer than it.")
    eval_set = fresh_eval_set(repositories, Settings(eval={"holes": lines}), since, load_corpus(run.corpus))
    local = LocalSystems.of(run, Runtime())
    untuned = untuned_systems(local.completer("base", eval_set.codebase), eval_set)
    results = ask(untuned if ablation else {name: untuned[name] for name in ("base", FULL)}, eval_set)
    return results | ask({"tuned": local.completer("tuned", eval_set.codebase)}, eval_set)


def gain(ours: list[Answer], theirs: list[Answer]) -> str:
    interval = paired_interval(ours, theirs, "share_exact")
    return f"{100 * interval.difference:+.1f} ({100 * interval.low:+.1f} to {100 * interval.high:+.1f})"


def share_exact(answers: list[Answer], slices: list[Answer]) -> str:
    """Over the cursors that each answer keeps in a slice. All the cursors of a line together weigh one."""
    pairs = zip(answers, slices, strict=True)
    cursors = [(right, 1 / len(answer.cursors)) for answer, kept in pairs for right in kept.cursors.values()]
    return f"{fmean(*zip(*cursors, strict=True)):.1%} of {len(cursors)}" if cursors else "none"


def show(title: str, repositories: list[dict[str, Result]]) -> None:
    systems = {name: [results[name] for results in repositories] for name in repositories[0]}
    answers = {name: list(chain(*(result.answers for result in own))) for name, own in systems.items()}
    print(f"{title}: {len(answers['base'])} lines in {len({answer.hole.path for answer in answers['base']})} files")
    print("Exact match, of so many cursors: all, with a word, with a name from another file")
    for name, own in systems.items():
        named = [(answer, result.names) for result in own for answer in result.answers]
        with_a_word = [answer.within(holds_a_word) for answer in answers[name]]
        from_afar = [answer.within(names.needs_another_file) for answer, names in named]
        shares = "  ".join(share_exact(answers[name], part) for part in (answers[name], with_a_word, from_afar))
        invented = fmean(names.invents(answer) for answer, names in named)
        print(f"{name:24} {shares}  made-up names {invented:.1%}  over base {gain(answers[name], answers['base'])}")
    print(f"what training adds: {gain(answers['tuned'], answers[FULL])}")
    for name in (FULL, "tuned"):
        typing = replay_typing(list(chain(*(result.typed for result in systems[name]))), UNMEASURED_THRESHOLD)
        right = f"{typing.share_right:.1%} of {typing.shown} shown are right"
        print(f"{name}: saves {typing.share_saved:.1%}, and {right}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--lines", type=int, default=120, help="of each repository")
    parser.add_argument("--ablation", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    show_notes()
    measured = []
    for run in map(Run.open, arguments.runs):
        measured.append(measure(run, arguments.lines, arguments.ablation))
        show(run.name, measured[-1:])
    if len(measured) > 1:
        show("All together", measured)


if __name__ == "__main__":
    main()
