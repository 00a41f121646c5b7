"""What do context from the cursor, the blend and training each add, on lines that were written after a commit?

python benchmarks/context.py path/to/go-sdk --since bcbfe0c
python benchmarks/context.py path/to/go-sdk --since bcbfe0c --run runs/go-sdk-bcbfe0c
"""

import argparse
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from common import BASE

from repotune.app.evaluating import fresh_eval_set
from repotune.core.config.sections import Runtime
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Hole
from repotune.core.engine.completer import Completer, Options
from repotune.core.model.folders import locate
from repotune.core.progress import bar, show_notes
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.runs.opening import UNMEASURED_THRESHOLD
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import HEADLINE
from repotune.evaluate.keyboard import TypedLine, replay_typing
from repotune.evaluate.passes import LinePass, whole_line
from repotune.evaluate.scoring import MAX_TOKENS, Answer
from repotune.evaluate.slices import Names, holds_a_word
from repotune.evaluate.systems import LocalSystems
from repotune.evaluate.verdict import paired_interval

FULL = "with the blend"


def untuned_systems(completer: Completer, eval_set: EvalSet) -> dict[str, Completer]:
    """They share an engine, so the last one finds its prompt cached."""
    tokenizer, layout = completer.engine.tokenizer, replace(completer.builder.layout, blend=False)
    builders = {
        "base": PromptBuilder(tokenizer, layout),
        "snippets by the window": PromptBuilder(tokenizer, replace(layout, cursor_context=False), eval_set.codebase),
        "snippets by the cursor": PromptBuilder(tokenizer, layout, eval_set.codebase),
        FULL: completer.builder,
    }
    return {name: Completer(completer.engine, builder) for name, builder in builders.items()}


def ask(systems: dict[str, Completer], holes: list[Hole]) -> tuple[dict[str, list[Answer]], list[TypedLine]]:
    """Each system's answers, and the last one's replay of each line."""
    answers, lines = {name: [] for name in systems}, []
    with bar("Asking", len(holes)) as advance:
        for number, hole in enumerate(holes, 1):
            for name, completer in systems.items():
                [completion] = completer.complete_holes([(hole, Options(MAX_TOKENS, "line"))])
                answers[name].append(Answer(hole, completion.text, completion.confidence, 0, 0, None))
            lines.append(TypedLine.of(LinePass.over(completer, whole_line(hole))))
            advance(number, "")
    return answers, lines


def gain(ours: list[Answer], theirs: list[Answer]) -> str:
    interval = paired_interval(ours, theirs, "exact_match")
    return f"{100 * interval.difference:+.1f} ({100 * interval.low:+.1f} to {100 * interval.high:+.1f})"


def show(answers: dict[str, list[Answer]], names: Names) -> None:
    for name, own in answers.items():
        slices = (
            [answer.exact_match for answer in own if belongs(answer.hole)]
            for belongs in (lambda _: True, holds_a_word, names.needs_another_file)
        )
        shares = "  ".join(f"{fmean(part):.1%} of {len(part)}" for part in slices if part)
        invented = fmean(map(names.invents, own))
        print(f"{name:24} {shares}  made-up names {invented:.1%}  over base {gain(own, answers['base'])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--since", required=True)
    parser.add_argument("--run", type=Path, help="one that was fitted with that commit as --until")
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--holes", type=int, default=400)
    arguments = parser.parse_args()
    show_notes()
    run, settings = arguments.run and Run.open(arguments.run), Settings(eval={"holes": arguments.holes})
    eval_set = fresh_eval_set([arguments.repository], settings, arguments.since, run and load_corpus(run.corpus))
    holes = [hole for cluster in eval_set.clusters for hole in cluster if hole.kind == HEADLINE]
    local = LocalSystems.of(run, Runtime()) if run else LocalSystems(locate(arguments.base), arguments.base, Runtime())

    answers, lines = ask(untuned_systems(local.completer("base", eval_set.codebase), eval_set), holes)
    replays = {FULL: replay_typing(lines, UNMEASURED_THRESHOLD)}
    if run:
        tuned, lines = ask({"tuned": local.completer("tuned", eval_set.codebase)}, holes)
        answers |= tuned
        replays["tuned"] = replay_typing(lines, UNMEASURED_THRESHOLD)
    print(f"{len({hole.path for hole in holes})} files. Exact match: all, with a word, with a name from another file")
    show(answers, Names(eval_set.corpus.documents))
    if run:
        print(f"what training adds: {gain(answers['tuned'], answers[FULL])}")
    for name, typing in replays.items():
        print(f"{name}: saves {typing.share_saved:.1%}, and {typing.share_right:.1%} of {typing.shown} shown are right")


if __name__ == "__main__":
    main()
