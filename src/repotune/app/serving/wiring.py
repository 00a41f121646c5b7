"""Where the features are plugged into serving. To remove one, delete its folder and its statements here.

A feature is imported on use, so that no command waits for them all.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from repotune.core.config.settings import Settings
from repotune.core.engine.drafting import Drafter
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.model.loading import Model

if TYPE_CHECKING:
    from fastapi import APIRouter

    from repotune.serve.extension import Extension


def choose_drafter(home: str | Path, folder: Path, model: Model, has_index: bool, settings: Settings) -> Drafter:
    """`folder` holds the weights, and `home` is where their draft head would lie."""
    from repotune.features.draft.choosing import with_head

    if settings.draft.use != "never":
        return with_head(home, folder, model, has_index, settings.draft, settings.device)
    return LookupDrafter()


def server_extensions() -> "list[Extension]":
    from repotune.features.edits.extension import EDIT_EXTENSION

    extensions: list[Extension] = []
    extensions.append(EDIT_EXTENSION)
    return extensions


def feature_routers() -> "list[APIRouter]":
    from repotune.features.edits.routes import router

    routers: list[APIRouter] = []
    routers.append(router)
    return routers
