"""Putting a model, a layout, retrieval and a drafter together as something that completes."""

from dataclasses import replace

import torch

from repotune.core.config.sections import CACHE_MEGABYTES, PromptSettings
from repotune.core.engine.completer import Completer
from repotune.core.engine.drafting import Drafter
from repotune.core.engine.engine import DEFAULT_CONTEXT, Engine
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.model.loading import Model
from repotune.core.model.pretrained import trained_family
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.layout import Layout, choose_layout

ROOM = 768  # tokens beyond a layout's lengths, for the cursor's own lines and the answer

_DEFAULTS = PromptSettings()


def make_completer(
    model: Model,
    layout: Layout,
    codebase: Codebase | None = None,
    drafter: Drafter | None = None,
    context: int = 0,
    cache_megabytes: int = CACHE_MEGABYTES,
) -> Completer:
    """`context` asks for more room than completion needs, as chat does."""
    needed = layout.context_tokens + ROOM
    engine = Engine(model, drafter or LookupDrafter(), max(context, needed), cache_megabytes)
    layout = replace(layout, limit=min(layout.limit, engine.context, needed))
    return Completer(engine, PromptBuilder(model.tokenizer, layout, codebase))


def untuned_layout(
    model: Model,
    name: str,
    device: torch.device,
    like: Layout | None = None,
    trained: Layout | None = None,
    asked: PromptSettings = _DEFAULTS,
) -> Layout:
    """A model at its best as it comes: with its own markers if it was trained on any, else with the prefix alone.

    `like` gives the lengths of a run made from it. `trained` is the layout that came with its weights, if one did.
    With neither, `asked` gives the lengths and the kind of retrieval.
    """
    if trained and like is None:
        return trained
    if trained and like and trained.family:
        lengths = ("prefix_tokens", "suffix_tokens", "retrieved_tokens", "limit")
        return replace(trained, **{length: getattr(like, length) for length in lengths})
    family = trained_family(model.tokenizer, model.embeddings, name)
    limit = model.trained_length or model.decoder.limit
    if not (asked.prefix_tokens or asked.suffix_tokens or asked.retrieved_tokens):
        limit = min(limit, DEFAULT_CONTEXT)
    layout = like or choose_layout(asked.model_copy(update={"order": None}), family, True, limit, device.type == "cpu")
    if family is None:
        return layout.prefix_only()
    lead = min(1, layout.lead_lines)
    return replace(layout, family=family.name, order=family.order, lead_lines=lead, whole_lead=False)
