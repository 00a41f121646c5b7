"""Putting a model, a layout, retrieval and a drafter together as something that completes."""

from dataclasses import replace

import torch

from repotune.core.config.settings import CACHE_MEGABYTES, Precision, PromptSettings
from repotune.core.engine.completer import Completer
from repotune.core.engine.drafting import Drafter
from repotune.core.engine.engine import DEFAULT_CONTEXT, Engine
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.model.config import parse_config
from repotune.core.model.folders import read_hf_config
from repotune.core.model.loading import Model, build_model
from repotune.core.model.pretrained import trained_family
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.retrieval import Retriever
from repotune.core.prompt.layout import Layout, choose_layout
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.run import Run
from repotune.export.gguf_file import read_gguf_weights

ROOM = 768  # tokens beyond a layout's lengths, for the cursor's own lines and the answer


def make_completer(
    model: Model,
    layout: Layout,
    retriever: Retriever | None = None,
    drafter: Drafter | None = None,
    context: int = 0,
    cache_megabytes: int = CACHE_MEGABYTES,
) -> Completer:
    """`context` asks for more room than completion needs, as chat does."""
    needed = layout.context_tokens + ROOM
    engine = Engine(model, drafter or LookupDrafter(), max(context, needed), cache_megabytes)
    layout = replace(layout, limit=min(layout.limit, engine.context, needed))
    return Completer(engine, PromptBuilder(model.tokenizer, layout, retriever))


def untuned_layout(model: Model, name: str, device: torch.device, like: Layout | None = None) -> Layout:
    """A model at its best as it comes: with its own markers if it was trained on any, else with the prefix alone.

    `like` gives the lengths of a run made from it.
    """
    family = trained_family(model.tokenizer, model.embeddings, name)
    limit = min(model.trained_length or model.decoder.limit, DEFAULT_CONTEXT)
    layout = like or choose_layout(PromptSettings(), family, True, limit, device.type == "cpu")
    if family is None:
        return layout.prefix_only()
    lead = min(1, layout.lead_lines)
    return replace(layout, family=family.name, order=family.order, lead_lines=lead, whole_lead=False)


def exported_model(run: Run, device: torch.device, precision: Precision) -> Model | None:
    """The weights as the GGUF file holds them."""
    config = parse_config(read_hf_config(run.model))
    if config is None or run.record.exported is None or not run.gguf.is_file():
        return None
    if precision in ("auto", "int8") and run.record.exported != "Q8_0":
        precision = "float32" if device.type == "cpu" else "auto"  # 8-bit blocks would round other weights again
    return build_model(
        config, read_gguf_weights(run.gguf, config), Tokenizer.load(run.model), device, precision, run.gguf
    )
