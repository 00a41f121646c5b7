"""The layout that a model was trained in travels with its weights, since it answers poorly in any other."""

from dataclasses import asdict
from pathlib import Path

from pydantic import BaseModel

from repotune.core import storage
from repotune.core.config.sections import PromptSettings
from repotune.core.progress import log
from repotune.core.prompt.layout import Layout
from repotune.core.runs.run import Run
from repotune.errors import StorageError

# Not a key of config.json: draft heads and later runs know a model by a fingerprint of that file.
LAYOUT_FILE = "repotune_layout.json"

_FORMAT = ("repotune-layout", 1)
_LENGTHS = {"prefix_tokens", "suffix_tokens", "retrieved_tokens"}


class _LayoutRecord(BaseModel):
    layout: Layout


def save_layout(layout: Layout, model: Path) -> None:
    storage.write_record(model / LAYOUT_FILE, *_FORMAT, {"layout": asdict(layout)})


def trained_layout(model: Path) -> Layout | None:
    """None for a model that no run has made. Release 0.1.0 kept the layout in `run.json` alone."""
    if (model / LAYOUT_FILE).is_file():
        mend = "Restore it, or run `repotune export` on the run that the model is from."
        return storage.read_as(_LayoutRecord, model / LAYOUT_FILE, *_FORMAT, mend).layout
    model = model.resolve()
    if model.name == "model" and Run.is_ours(model.parent):
        try:
            return Run.open(model.parent).plan.layout
        except StorageError:
            log.warning("%s cannot say which layout the model was trained in.", model.parent / "run.json")
    return None


def continuing(asked: PromptSettings, trained: Layout | None) -> PromptSettings:
    """For a run on a tuned base: what the user left open is as the base learned it. Lengths suit the machine."""
    if trained is None or trained.family is None:
        return asked
    left_open = {name for name, value in asked if value is None} - _LENGTHS
    if asked.lead_lines is not None:  # a whole lead would overrule the lines that were asked for
        left_open.discard("whole_lead")
    return asked.model_copy(update={name: value for name, value in asdict(trained).items() if name in left_open})
