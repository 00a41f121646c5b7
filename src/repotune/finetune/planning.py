"""What is settled before the first step: the layout, the rate, and the examples to validate on."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import torch

from repotune.core.config.sections import PromptSettings, Runtime, TrainSettings
from repotune.core.engine.assembly import ROOM, make_completer
from repotune.core.engine.completer import Completer
from repotune.core.model.device import choose_device
from repotune.core.model.folders import context_limit, read_hf_config
from repotune.core.model.loading import load_model
from repotune.core.model.pretrained import stored_family
from repotune.core.progress import log
from repotune.core.prompt.layout import choose_layout
from repotune.core.runs.run import Plan
from repotune.errors import CorpusError
from repotune.evaluate.eval_set import EvalSet
from repotune.finetune.backend import TrainingSession
from repotune.finetune.budget import choose_batch_tokens, validation_batches
from repotune.finetune.packing import Pack
from repotune.finetune.source import Streams

_LEAD_TRIAL_HOLES, _FEWEST_LEAD_TRIALS = 24, 8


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
    with_lead = make_completer(model, layout)
    sides = (with_lead, Completer(with_lead.engine, with_lead.builder.without_lead()))
    # In turn, so that the second finds the start of its prompt cached.
    losses = ([side.engine.nll(side.prompt(hole), hole.middle) for side in sides] for hole in holes)
    return is_clearly_better_without(losses)


def is_clearly_better_without(losses: Iterable[Sequence[float]]) -> bool:
    """Each pair is with the lead and without it. The lead makes typing much faster, so it wins a tie, and early."""
    with_lead = without = 0.0
    for count, pair in enumerate(losses, 1):
        with_lead, without = with_lead + pair[0], without + pair[1]
        if count >= _FEWEST_LEAD_TRIALS and with_lead <= without:
            return False
    return without < 0.97 * with_lead


def validation_packs(streams: Streams, plan: Plan) -> list[Pack]:
    held_out = streams.validation
    most = (held_out.windows_per_pass or 1) * (2 if held_out.redraws else 1)
    try:
        return held_out.batch(0, validation_batches(plan.steps) * plan.batch_tokens, most)[0]
    except CorpusError:
        log.warning("The validation data offers no examples, so checkpoints are chosen on training data.")
        return streams.train.batch(0, plan.batch_tokens)[0]
