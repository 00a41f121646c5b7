"""What do context from the cursor, the blend and training each add, on lines that were written after a commit?

python benchmarks/context.py path/to/go-sdk --since bcbfe0c
python benchmarks/context.py path/to/go-sdk --since bcbfe0c --run runs/go-sdk-bcbfe0c
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from common import BASE

from repotune.app.evaluating import fresh_eval_set
from repotune.core.config.sections import Runtime
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Hole
from repotune.core.corpus.languages import Languages
from repotune.core.engine.completer import Completer
from repotune.core.model.folders import locate
from repotune.core.progress import bar, show_notes
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.runs.opening import UNMEASURED_THRESHOLD
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import HEADLINE
from repotune.evaluate.keyboard import TypedLine, replay_typing
from repotune.evaluate.passes import LinePass
from repotune.evaluate.scoring import Answer, answer_holes
from repotune.evaluate.slices import Names, holds_a_word
from repotune.evaluate.systems import LocalSystems
from repotune.evaluate.verdict import paired_interval

FULL = "with the blend"


def untuned_systems(completer: Completer, eval_set: EvalSet) -> dict[str, Completer]:
    """They share an engine, so the last one finds its prompts cached."""
    tokenizer, layout = completer.engine.tokenizer, replace(completer.builder.layout, blend=False)
    builders = {
        "base": PromptBuilder(tokenizer, layout),
        "snippets by the window": PromptBuilder(tokenizer, replace(layout, cursor_context=False), eval_set.codebase),
        "snippets by the cursor": PromptBuilder(tokenizer, layout, eval_set.codebase),
        FULL: completer.builder,
    }
    return {name: Completer(completer.engine, builder) for name, builder in builders.items()}


def ask(systems: dict[str, Completer], clusters: list[list[Hole]]) -> tuple[dict[str, list[Answer]], list[TypedLine]]:
    """Each system's answers, and the last one's replay of each line."""
    answers, lines, languages = {name: [] for name in systems}, [], Languages()

    def replay(line: LinePass) -> None:
        lines.append(TypedLine.of(line))

    with bar("Asking", len(clusters)) as advance:
        for number, cluster in enumerate(clusters, 1):
            for name, completer in systems.items():
                replayed = {"after_pass": replay} if name == [*systems][-1] else {}
                answers[name] += answer_holes(name, completer, [cluster], languages, **replayed)[0]
            advance(number, "")
    return answers, lines


def gain(ours: list[Answer], theirs: list[Answer]) -> str:
    interval = paired_interval(ours, theirs, "share_exact")
    return f"{100 * interval.difference:+.1f} ({100 * interval.low:+.1f} to {100 * interval.high:+.1f})"


def share_exact(answers: list[Answer], belongs: Callable[[Hole], bool]) -> str:
    """Over the cursors that belong to a slice. Each line's cursors together weigh one."""
    cursors = [
        (right, 1 / len(answer.cursors)) for answer in answers for right in answer.within(belongs).cursors.values()
    ]
    return f"{fmean(*zip(*cursors, strict=True)):.1%} of {len(cursors)}" if cursors else "none"


def show(answers: dict[str, list[Answer]], names: Names) -> None:
    for name, own in answers.items():
        shares = "  ".join(share_exact(own, part) for part in (lambda _: True, holds_a_word, names.needs_another_file))
        invented = fmean(map(names.invents, own))
        print(f"{name:24} {shares}  made-up names {invented:.1%}  over base {gain(own, answers['base'])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--since", required=True)
    parser.add_argument("--run", type=Path, help="one that was fitted with that commit as --until")
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--lines", type=int, default=160)
    arguments = parser.parse_args()
    show_notes()
    run, settings = arguments.run and Run.open(arguments.run), Settings(eval={"holes": arguments.lines})
    eval_set = fresh_eval_set([arguments.repository], settings, arguments.since, run and load_corpus(run.corpus))
    clusters = [[hole for hole in cluster if hole.kind == HEADLINE] for cluster in eval_set.clusters]
    local = LocalSystems.of(run, Runtime()) if run else LocalSystems(locate(arguments.base), arguments.base, Runtime())

    answers, lines = ask(untuned_systems(local.completer("base", eval_set.codebase), eval_set), clusters)
    replays = {FULL: replay_typing(lines, UNMEASURED_THRESHOLD)}
    if run:
        tuned, lines = ask({"tuned": local.completer("tuned", eval_set.codebase)}, clusters)
        answers |= tuned
        replays["tuned"] = replay_typing(lines, UNMEASURED_THRESHOLD)
    print(f"{sum(map(len, clusters))} lines in {len({cluster[0].path for cluster in clusters})} files")
    print("Exact match, of so many cursors: all, with a word, with a name from another file")
    show(answers, Names(eval_set.corpus.documents))
    if run:
        print(f"what training adds: {gain(answers['tuned'], answers[FULL])}")
    for name, typing in replays.items():
        print(f"{name}: saves {typing.share_saved:.1%}, and {typing.share_right:.1%} of {typing.shown} shown are right")


if __name__ == "__main__":
    main()
