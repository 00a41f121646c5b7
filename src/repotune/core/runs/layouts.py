"""The layout that a model was trained in travels with its weights, since they answer poorly in any other."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from repotune.core.config.sections import PromptSettings
from repotune.core.migrations import formats
from repotune.core.migrations.upgrading import layout_kept_by_run
from repotune.core.model.folders import TRAINED_LENGTH, read_hf_config
from repotune.core.prompt.layout import Layout

# This is not a key of config.json, since draft heads and later runs know a model by a fingerprint of that file.
LAYOUT_FILE = "repotune_layout.json"


class _LayoutRecord(BaseModel):
    layout: Layout


def layout_as_json(layout: Layout) -> dict[str, Any]:
    return dict(_LayoutRecord(layout=layout).model_dump(mode="json")["layout"])


def save_layout(layout: Layout, model: Path) -> None:
    formats.LAYOUT.write(model / LAYOUT_FILE, {"layout": layout_as_json(layout)})


def trained_layout(model: Path) -> Layout | None:
    """Return None for a model that no run has made."""
    if (model / LAYOUT_FILE).is_file():
        fix_hint = "Restore it, or run `repotune export` on the run that the model is from."
        return formats.LAYOUT.read_as(_LayoutRecord, model / LAYOUT_FILE, fix_hint).layout
    if stored := layout_kept_by_run(model):
        return _LayoutRecord.model_validate({"layout": stored}).layout
    return None


def has_seen_paths(model: Path) -> bool:
    """Return whether a model with FIM training knows files by their paths. repotune's pretraining gives it none."""
    if trained := trained_layout(model):
        return trained.format.always_names_file
    return TRAINED_LENGTH not in read_hf_config(model)


def continuing(asked: PromptSettings, trained: Layout | None) -> PromptSettings:
    """Fill in what the user left open as a tuned base has learned it. The lengths still suit this machine."""
    if trained and trained.taught and asked.blend is None:
        return asked.model_copy(update={"blend": trained.blend})
    if trained is None or trained.family is None:
        return asked
    learned = {"order": trained.format.order, "lead_lines": trained.lead_lines, "blend": trained.blend}
    if asked.lead_lines is None:  # a whole lead would overrule the lines that were asked for
        learned["whole_lead"] = trained.format.whole_lead
    return asked.model_copy(update={name: value for name, value in learned.items() if getattr(asked, name) is None})
