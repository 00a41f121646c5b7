"""Next edits: their verdict, the speed of a 20-line rewrite, and what learning them cost completion.

repotune fit smolagents --base HuggingFaceTB/SmolLM2-135M --edits --until 342a8ea0 --steps 280 --out runs/edits
python benchmarks/edits.py runs/edits --control runs/control
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

from headline import answers, compare, with_holes

import repotune
from repotune.app.loading import open_model
from repotune.app.scoring import open_eval_set
from repotune.cli.report_text import report_text
from repotune.core.config.sections import EditSettings, TrainSettings
from repotune.core.config.settings import Settings
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Request
from repotune.core.progress import show_notes
from repotune.core.prompt.builder import Prompt
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.evaluate.report import RunReport
from repotune.features.edits.history import EditHistory
from repotune.features.edits.scoring import real_edits

LINES = 20


def speed(run: Run, regions: int) -> None:
    """Only regions that the model does change, which is the slower case. Plain decoding writes as many tokens."""
    opened = open_model(run.folder, Settings(device="cpu"))
    rewriter, engine = opened.rewriter, opened.completer.engine
    plain, timed = Engine(engine.model, None, engine.context), []
    plain.caches = engine.caches
    for edit in real_edits(EditHistory.load(run.history).commits["test"], 2000, seed=1):
        context = replace(edit.context, start=0, end=len(edit.context.text)).narrowed(LINES // 2 - 1, LINES // 2)
        if not edit.due or context.region.count("\n") != LINES or not rewriter.builder.fits(context):
            continue
        prompt, clock = Prompt(rewriter.builder.prompt(context).ids), [time.perf_counter()]
        engine.caches.clear()
        engine.generate(Request(prompt, 0))
        clock.append(time.perf_counter())
        text = rewriter.rewrite(context, opened.edit_threshold).text
        clock.append(time.perf_counter())
        if text == context.region:
            continue
        tokens = len(engine.tokenizer.encode(text)) + 1
        written = plain.generate(Request(prompt, tokens)).usage.written_tokens
        plainly = (time.perf_counter() - clock[2]) * tokens / written
        timed.append((tokens, clock[1] - clock[0], clock[2] - clock[1], plainly))
        if len(timed) == regions:
            break
    tokens, reading, ours, theirs = (sum(column) / len(timed) for column in zip(*timed, strict=True))
    print(f"{len(timed)} rewrites of {tokens:.0f} tokens: {ours:.3f} s against {theirs:.3f} s, {theirs / ours:.2f}x")
    print(f"with {reading:.3f} s for a cold prompt on both sides: {(theirs + reading) / (ours + reading):.2f}x")


def cost_to_completion(run: Run, control: Path, holes: int) -> None:
    """The control is the same fit without edits, for as many steps, so it learns completion for far longer."""
    own = run.record.settings
    steps = TrainSettings(**own.train.model_dump() | {"minutes": None, "steps": len(run.training.losses)})
    few = own.eval.model_copy(update={"holes": 4})
    repotune.fit(
        run.record.sources, own.model_copy(update={"edits": EditSettings(), "train": steps, "eval": few}), out=control
    )
    eval_set = open_eval_set(load_corpus(run.corpus), with_holes(run, holes))
    runs = {"with edits": run, "without": Run.open(control)}
    compare(
        "with less without",
        *(answers(name, scored.model, scored.plan.layout, eval_set) for name, scored in runs.items()),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--control", type=Path, help="a folder for the run without edits")
    parser.add_argument("--regions", type=int, default=20)
    parser.add_argument("--holes", type=int, default=1000)
    arguments = parser.parse_args()
    show_notes()
    run = Run.open(arguments.run)
    print(report_text(RunReport.from_json(json.loads((run.folder / "report.json").read_bytes()))), flush=True)
    if arguments.regions:
        speed(run, arguments.regions)
    if arguments.control:
        cost_to_completion(run, arguments.control, arguments.holes)


if __name__ == "__main__":
    main()
