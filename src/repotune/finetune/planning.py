"""What is settled before the first step: the layout, the rate, and the examples to validate on."""

from dataclasses import replace
from pathlib import Path

import torch

from repotune.core.config.sections import PromptSettings, Runtime, TrainSettings
from repotune.core.engine.assembly import ROOM, make_completer
from repotune.core.model.device import choose_device
from repotune.core.model.loading import load_model
from repotune.core.progress import log
from repotune.core.prompt.layout import Layout, choose_layout
from repotune.core.runs.run import Plan
from repotune.errors import CorpusError
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.scoring import answer_holes
from repotune.finetune.backend import TrainingSession
from repotune.finetune.budget import choose_batch_tokens, validation_batches
from repotune.finetune.packing import Pack
from repotune.finetune.source import Streams

_LEAD_TRIAL_HOLES = 24


def longest_example(prompt: PromptSettings, asked: int | None, context: int, device: torch.device) -> int:
    """In tokens. It is known before the base is loaded, since Unsloth's loader must be told."""
    roomier = prompt.model_copy(update={"order": prompt.order or "suffix_first"})
    layout = choose_layout(roomier, None, False, context, device.type == "cpu")
    usual = layout.context_tokens + ROOM
    return min(context, asked or usual)


def first_plan(
    session: TrainingSession, prompt: PromptSettings, train: TrainSettings, context: int, corpus_tokens: float
) -> Plan:
    """All but the number of steps. A base that has nothing to be taught is treated gently."""
    base, devices = session.base, session.trainer.devices
    on_cpu, gentle = devices.device.type == "cpu", base.native or base.family is None
    return Plan(
        layout=choose_layout(prompt, base.family, base.native, context, on_cpu),
        native=base.native,
        taught=base.taught,
        steps=0,
        batch_tokens=train.batch_tokens or choose_batch_tokens(corpus_tokens, on_cpu, devices.count),
        learning_rate=train.learning_rate or (2e-4 if gentle else 1e-3),
        context_weight=(0.0 if gentle else 1.0) if train.context_weight is None else train.context_weight,
        dtype=session.dtype,
        longest=session.longest,
    )


def better_lead(base: Path, layout: Layout, eval_set: EvalSet, runtime: Runtime) -> Layout:
    """For a base with FIM training: the current line as the lead, or none if validation prefers that."""
    model = load_model(base, choose_device(runtime.device), runtime.dtype)
    clusters = eval_set.draw("validation", _LEAD_TRIAL_HOLES)

    def nll(layout: Layout) -> float:
        answers = answer_holes("the lead", make_completer(model, layout), clusters, eval_set.languages)
        return sum(answer.nll for cluster in answers for answer in cluster)

    # The lead makes typing much faster, so it has to lose clearly.
    bare = replace(layout, lead_lines=0)
    return bare if nll(bare) < 0.97 * nll(layout) else layout


def validation_packs(streams: Streams, plan: Plan) -> list[Pack]:
    held_out = streams.validation
    most = (held_out.windows_per_pass or 1) * (2 if held_out.redraws else 1)
    try:
        return held_out.batch(0, validation_batches(plan.steps) * plan.batch_tokens, most)[0]
    except CorpusError:
        log.warning("The validation data offers no examples, so checkpoints are chosen on training data.")
        return streams.train.batch(0, plan.batch_tokens)[0]
