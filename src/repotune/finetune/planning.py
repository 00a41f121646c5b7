"""What is settled before the first step: the layout, the rate, and the examples to validate on."""

from dataclasses import replace
from pathlib import Path

import torch

from repotune.core.config.sections import PromptSettings, Runtime, TrainSettings
from repotune.core.engine.assembly import ROOM, make_completer
from repotune.core.model.device import choose_device
from repotune.core.model.folders import context_limit, read_hf_config
from repotune.core.model.loading import load_model
from repotune.core.model.pretrained import stored_family
from repotune.core.progress import log
from repotune.core.prompt.layout import Layout, choose_layout
from repotune.core.runs.run import Plan
from repotune.errors import CorpusError
from repotune.evaluate.eval_set import EvalSet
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
        learning_rate=train.learning_rate or (2e-4 if gentle else 6e-4),
        context_weight=(0.0 if gentle else 1.0) if train.context_weight is None else train.context_weight,
        dtype=session.dtype,
        longest=session.longest,
    )


def lead_hurts(base: Path, name: str, prompt: PromptSettings, eval_set: EvalSet, runtime: Runtime) -> bool:
    """Whether this is a base with FIM training that does clearly better on validation without a lead."""
    if prompt.lead_lines is not None or (family := stored_family(base, name)) is None:
        return False
    device = choose_device(runtime.device)
    layout = choose_layout(prompt, family, True, context_limit(read_hf_config(base)), device.type == "cpu")
    model = load_model(base, device, runtime.dtype)
    holes = [hole for cluster in eval_set.draw("validation", _LEAD_TRIAL_HOLES) for hole in cluster if hole.middle]

    def nll(layout: Layout) -> float:
        completer = make_completer(model, layout)
        return sum(completer.engine.nll(completer.prompt(hole), hole.middle) for hole in holes)

    return nll(replace(layout, lead_lines=0)) < 0.97 * nll(layout)  # the lead makes typing much faster


def validation_packs(streams: Streams, plan: Plan) -> list[Pack]:
    held_out = streams.validation
    most = (held_out.windows_per_pass or 1) * (2 if held_out.redraws else 1)
    try:
        return held_out.batch(0, validation_batches(plan.steps) * plan.batch_tokens, most)[0]
    except CorpusError:
        log.warning("The validation data offers no examples, so checkpoints are chosen on training data.")
        return streams.train.batch(0, plan.batch_tokens)[0]
