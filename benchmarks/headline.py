"""The headline score alone, without the rest of a verdict. The holes are those that `fit` draws."""

import json
from dataclasses import asdict
from itertools import chain
from pathlib import Path

from repotune.core import storage
from repotune.core.config.settings import Settings
from repotune.core.engine.assembly import make_completer, untuned_layout
from repotune.core.model.device import choose_device
from repotune.core.model.folders import model_fingerprint
from repotune.core.model.loading import load_model
from repotune.core.prompt.layout import Layout
from repotune.core.runs.bases import base_of
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import corpus_fingerprint
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import HEADLINE
from repotune.evaluate.scoring import Answer, answer_holes, summarize
from repotune.evaluate.verdict import paired_interval


def answers(name: str, folder: Path, layout: Layout, eval_set: EvalSet, tuned: bool = True) -> list[Answer]:
    """With retrieval, as far as the layout has room for it. An untuned model gets the same lengths.

    They are kept under `runs/answers`, so that a broken-off benchmark goes on. Delete that after a change to the code.
    """
    clusters = [[hole for hole in cluster if hole.kind == HEADLINE] for cluster in eval_set.clusters]
    holes = list(chain(*clusters))
    asked = [corpus_fingerprint(eval_set.corpus), [(hole.path, hole.start) for hole in holes], asdict(layout), tuned]
    key = storage.fingerprint([*asked, model_fingerprint(folder)])
    if not (kept := Path("runs/answers", f"{key}.json")).exists():
        model = load_model(folder, device := choose_device(), "auto")
        own = layout if tuned else untuned_layout(model, "", device, layout)
        new = chain(*answer_holes(name, make_completer(model, own, eval_set.codebase), clusters, eval_set.languages))
        kept.parent.mkdir(parents=True, exist_ok=True)
        storage.write_text(kept, json.dumps([vars(answer) | {"hole": None} for answer in new]))
    given = [
        Answer(**stored | {"hole": hole}) for hole, stored in zip(holes, json.loads(kept.read_text()), strict=True)
    ]
    scores, files = summarize(given), len({answer.hole.path for answer in given})
    print(f"  {name}: {scores.exact_match:.1%} of {scores.n} holes in {files} files", flush=True)
    return given


def baseline(run: Run, eval_set: EvalSet) -> list[Answer]:
    return answers("base_retrieval", base_of(run), run.plan.layout, eval_set, tuned=False)


def with_holes(run: Run, holes: int) -> Settings:
    """The run's settings, asking for that many."""
    settings = run.record.settings
    return settings.model_copy(update={"eval": settings.eval.model_copy(update={"holes": holes})})


def compare(name: str, ours: list[Answer], theirs: list[Answer]) -> None:
    for score in ("share_exact", "edit_similarity"):
        gain = paired_interval(ours, theirs, score)
        print(f"  {name}, {score}: {gain.difference:+.1%} ({gain.low:+.1%} to {gain.high:+.1%})", flush=True)
