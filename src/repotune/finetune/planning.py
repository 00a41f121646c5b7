"""This module settles the layout, the learning rate and the validation examples before the first step."""

import math
from pathlib import Path

import torch

from repotune.core.config.sections import PromptSettings, TrainSettings
from repotune.core.engine.assembly import ROOM
from repotune.core.model.folders import context_limit, read_hf_config
from repotune.core.model.placement import takes_cpu_lengths
from repotune.core.progress import log
from repotune.core.prompt.layout import choose_layout
from repotune.core.runs.generation import Plan
from repotune.core.runs.layouts import has_seen_paths, trained_layout
from repotune.finetune.backend import TrainingSession
from repotune.finetune.budget import choose_batch_tokens, validation_batches
from repotune.finetune.packing import Pack
from repotune.finetune.source import Streams

_GENTLE_LEARNING_RATE = 2e-4
_TEACHING_LEARNING_RATE = 6e-4
_PASSAGE_LEARNING_RATE = 1e-3
_MOST_TOKENS_OF_A_SHORT_FIT = 400_000
_ANCHORS_PER_WINDOW = 0.2
_ANCHOR_COST = 1.5  # in the time of a window, as measured on a CPU
_MOST_STEPS_AT_FULL_RATE = 400
_LEAST_SHARE_OF_RATE = 0.5
_MOST_VALIDATION_PASSES = 2  # over a stream that draws other holes in each pass


def longest_example(prompt: PromptSettings, asked: int | None, context: int, device: torch.device) -> int:
    """Return the most tokens that an example may have. Unsloth's loader needs this before the base is loaded."""
    roomiest_prompt = prompt.model_copy(update={"order": prompt.order or "suffix_first"})
    layout = choose_layout(roomiest_prompt, None, False, context, takes_cpu_lengths(device))
    default_tokens = layout.context_tokens + ROOM
    return min(context, asked or default_tokens)


def first_plan(
    session: TrainingSession,
    prompt: PromptSettings,
    train: TrainSettings,
    base_folder: Path,
    corpus_tokens: float,
    has_dataset: bool,
) -> Plan:
    """Return a plan that lacks only the number of steps. A base that need not be taught FIM is trained gently."""
    base = session.base
    devices = session.trainer.devices
    on_cpu = devices.device.type == "cpu"
    trained = trained_layout(base_folder)
    native = base.native and not (trained and trained.taught)
    context = context_limit(read_hf_config(base_folder))
    layout = choose_layout(prompt, base.family, native, context, takes_cpu_lengths(devices.device))
    default_learning_rate = _TEACHING_LEARNING_RATE
    default_context_weight = 1.0
    if native or base.family is None:
        default_learning_rate = _GENTLE_LEARNING_RATE
        default_context_weight = 0.0
    elif session.can_boost and not (has_dataset or prompt.asks_for_holes):  # a suffix costs more to learn than it gives
        layout = layout.served_from_the_prefix()
        default_learning_rate = _PASSAGE_LEARNING_RATE
    return Plan(
        layout=layout.with_path() if native and has_seen_paths(base_folder) else layout,
        native=native,
        taught=base.taught,
        steps=0,
        batch_tokens=train.batch_tokens or choose_batch_tokens(corpus_tokens, on_cpu, devices.count),
        learning_rate=train.learning_rate or default_learning_rate,
        context_weight=default_context_weight if train.context_weight is None else train.context_weight,
        dtype=session.dtype,
        longest=session.longest,
    )


def with_anchors(plan: Plan, train: TrainSettings) -> Plan:
    """Return the plan with anchors if it is a long one of passages. A short one forgets too little to repay them."""
    per_window = train.anchors_per_window
    if per_window is None:
        is_long = plan.steps * plan.batch_tokens > _MOST_TOKENS_OF_A_SHORT_FIT
        per_window = _ANCHORS_PER_WINDOW if plan.layout.taught and is_long else 0.0
    is_by_the_clock = plan.most_steps is not None and plan.steps < plan.most_steps
    steps = math.ceil(plan.steps / _slowdown(per_window)) if is_by_the_clock else plan.steps
    return plan.model_copy(update={"anchors_per_window": per_window, "steps": steps})


def tokens_with_anchors(tokens: float) -> float:
    """Return what a fit of passages reads by default, in the time in which it would read `tokens` without anchors."""
    return tokens if tokens <= _MOST_TOKENS_OF_A_SHORT_FIT else tokens / _slowdown(_ANCHORS_PER_WINDOW)


def _slowdown(anchors_per_window: float) -> float:
    return 1 + _ANCHOR_COST * anchors_per_window


def with_rate_for_length(plan: Plan, train: TrainSettings) -> Plan:
    """Return the plan with a lower learning rate if it has many steps of passages, unless the user has set one.

    The noise of the steps adds up like a random walk, with the root of their number, and the model forgets by it.
    """
    if train.learning_rate or not plan.layout.taught:
        return plan
    share = math.sqrt(_MOST_STEPS_AT_FULL_RATE / max(plan.steps, _MOST_STEPS_AT_FULL_RATE))
    return plan.model_copy(update={"learning_rate": plan.learning_rate * max(share, _LEAST_SHARE_OF_RATE)})


def validation_packs(streams: Streams, plan: Plan) -> list[Pack]:
    """Return the first held-out windows, of which none is there twice."""
    held_out = streams.validation
    passes = _MOST_VALIDATION_PASSES if held_out.redraws else 1
    wanted_tokens = validation_batches(plan.steps) * plan.batch_tokens
    packs = held_out.first_windows(wanted_tokens, passes)
    if not packs:
        log.warning("The validation data offers no examples, so checkpoints are chosen on training data.")
        packs, _ = streams.train.batch(0, plan.batch_tokens)
    return packs
