"""Putting a model, a layout, retrieval and a drafter together as something that completes."""

from dataclasses import replace

from repotune.core.config.sections import CACHE_MEGABYTES, PromptSettings
from repotune.core.engine.completer import Completer
from repotune.core.engine.drafting import Drafter
from repotune.core.engine.engine import DEFAULT_CONTEXT, Engine
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.model.loading import Model
from repotune.core.model.placement import Device, takes_cpu_lengths
from repotune.core.model.untrained import trained_family
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.families import Family
from repotune.core.prompt.formats import SPM_CONTINUOUS, fim_format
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
    """Chat needs more room than completion does, and asks for it with `context`."""
    needed = layout.context_tokens + ROOM
    engine = Engine(model, drafter or LookupDrafter(), max(context, needed), cache_megabytes)
    layout = replace(layout, limit=min(layout.limit, engine.context, needed))
    return Completer(engine, PromptBuilder(model.tokenizer, layout, codebase))


def untuned_layout(model: Model, name: str, device: Device, asked: PromptSettings = _DEFAULTS) -> Layout:
    """Return the layout in which a model does best as it comes. `asked` may give the lengths."""
    family = trained_family(model.tokenizer, model.untrained, name)
    limit = model.trained_length or model.decoder.limit
    if not (asked.prefix_tokens or asked.suffix_tokens or asked.retrieved_tokens):
        limit = min(limit, DEFAULT_CONTEXT)
    in_its_own_order = asked.model_copy(update={"order": None})
    layout = choose_layout(in_its_own_order, family, True, limit, takes_cpu_lengths(device))
    if model.trained_length is None:  # a model that repotune has pretrained has seen only the placeholder
        layout = layout.with_path()
    return base_layout(layout, family, None)


def base_layout(like: Layout, family: Family | None, trained: Layout | None) -> Layout:
    """Return a layout with the lengths of `like`, for a base that has not learned that layout.

    The base uses the layout that an earlier run `trained` it in, or else its own `family` of markers, or else the
    prefix alone.
    """
    like = like.filling()
    if trained and trained.taught and like.family:
        as_taught = replace(like, format=SPM_CONTINUOUS, family=trained.taught.family, lead_lines=1)
        return as_taught.served_from_the_prefix()
    if trained and trained.family:
        return replace(like, format=trained.format, family=trained.family, lead_lines=trained.lead_lines)
    if family is None or (trained and trained.taught):
        return like.prefix_only()
    own_format = fim_format(family.order, with_path=like.format.always_names_file)
    return replace(like, format=own_format, family=family.name, lead_lines=min(1, like.lead_lines))
