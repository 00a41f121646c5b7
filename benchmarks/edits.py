"""Next edits: their verdict, the speed of a 20-line rewrite, and what learning them cost completion.

repotune fit smolagents --base HuggingFaceTB/SmolLM2-135M --edits --until 342a8ea0 --steps 280 --out runs/edits
python benchmarks/edits.py runs/edits --control runs/control
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import fmean

from common import train_unscored
from headline import answers_of, compare, fit_of, held_out_set

import repotune
from repotune.app.training.driver import build_trained
from repotune.app.training.scoring import read_report
from repotune.cli.report_text import report_text
from repotune.core.config.sections import EditSettings
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Request
from repotune.core.progress import show_notes
from repotune.core.prompt.builder import Prompt
from repotune.core.runs.generation import RunGeneration
from repotune.features.edits.history import EditHistory
from repotune.features.edits.rewriter import Rewriter
from repotune.features.edits.scoring import real_edits

REGION_LINES = 20
DRAWN_EDITS = 2000


@dataclass(frozen=True)
class TimedRewrite:
    num_tokens: int
    prompt_seconds: float
    our_seconds: float
    plain_seconds: float
    """The time that plain decoding takes to write as many tokens."""


def timed_rewrites(generation: RunGeneration) -> Iterator[TimedRewrite]:
    """Time only the regions that the model does change, which is the slower case."""
    opened = repotune.load(generation.folder, device="cpu")
    rewriter = Rewriter(opened.completer)
    engine = opened.completer.engine
    plain = Engine(engine.model, None, engine.context)
    plain.caches = engine.caches
    for edit in real_edits(EditHistory.load(generation.history).commits["test"], DRAWN_EDITS, seed=1):
        whole_file = replace(edit.context, start=0, end=len(edit.context.text))
        context = whole_file.narrowed(REGION_LINES // 2 - 1, REGION_LINES // 2)
        if not edit.due or context.region.count("\n") != REGION_LINES or not rewriter.builder.fits(context):
            continue
        prompt = Prompt(rewriter.builder.prompt(context).ids)
        engine.caches.clear()
        prompt_seconds = engine.generate(Request(prompt, 0)).usage.prompt_seconds

        started = time.perf_counter()
        text = rewriter.rewrite(context, opened.edit_threshold).text
        our_seconds = time.perf_counter() - started
        if text == context.region:
            continue

        num_tokens = len(engine.tokenizer.encode(text)) + 1  # with the end token
        started = time.perf_counter()
        written_tokens = plain.generate(Request(prompt, num_tokens)).usage.written_tokens
        seconds_per_token = (time.perf_counter() - started) / written_tokens
        yield TimedRewrite(num_tokens, prompt_seconds, our_seconds, seconds_per_token * num_tokens)


def print_speed(generation: RunGeneration, num_regions: int) -> None:
    rewrites = list(islice(timed_rewrites(generation), num_regions))
    if not rewrites:
        print(f"The model changes no region of {REGION_LINES} lines, so no rewrite is timed.")
        return
    tokens = fmean(rewrite.num_tokens for rewrite in rewrites)
    reading = fmean(rewrite.prompt_seconds for rewrite in rewrites)
    ours = fmean(rewrite.our_seconds for rewrite in rewrites)
    plain = fmean(rewrite.plain_seconds for rewrite in rewrites)
    print(f"{len(rewrites)} rewrites of {tokens:.0f} tokens: {ours:.3f} s against {plain:.3f} s, {plain / ours:.2f}x")
    print(f"with {reading:.3f} s for a cold prompt on both sides: {(plain + reading) / (ours + reading):.2f}x")


def print_cost_to_completion(generation: RunGeneration, control_folder: Path, num_lines: int) -> None:
    """The control is the same fit without edits, for as many steps, so it learns completion for far longer."""
    settings = generation.record.settings
    same_steps = settings.train.model_copy(update={"minutes": None, "steps": len(generation.training.losses)})
    control_settings = settings.model_copy(update={"edits": EditSettings(), "train": same_steps})
    control = build_trained(train_unscored(generation.repositories, control_settings, control_folder))
    eval_set = held_out_set(generation, num_lines)
    with_edits = answers_of("with edits", generation, "tuned", eval_set)
    without_edits = answers_of("without", control, "tuned", eval_set)
    compare("with less without", with_edits, without_edits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--control", type=Path, help="a folder for the run without edits")
    parser.add_argument("--regions", type=int, default=20)
    parser.add_argument("--holes", type=int, default=1000)
    arguments = parser.parse_args()
    show_notes()
    generation = fit_of(arguments.run)
    print(report_text(read_report(generation)), flush=True)
    if arguments.regions:
        print_speed(generation, arguments.regions)
    if arguments.control:
        print_cost_to_completion(generation, arguments.control, arguments.holes)


if __name__ == "__main__":
    main()
