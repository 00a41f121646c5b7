"""Turn a repository into its own code-completion model. The names in `__all__` are the whole public interface."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from repotune.core.config.paths import expand_home as _expand_home
from repotune.errors import (
    ConfigError,
    CorpusError,
    ExportError,
    ModelError,
    RepotuneError,
    StorageError,
    TrainingError,
)

if TYPE_CHECKING:
    from collections.abc import Sequence

    from repotune.app.training.fitting import Fitted
    from repotune.core.config.sections import Precision
    from repotune.core.config.settings import Settings
    from repotune.core.engine.completer import Completion
    from repotune.core.runs.open_model import OpenModel

__all__ = [
    "Completion",
    "ConfigError",
    "CorpusError",
    "ExportError",
    "ModelError",
    "RepotuneError",
    "Settings",
    "StorageError",
    "TrainingError",
    "fit",
    "load",
]

_IMPORTED_ON_USE = {"Settings": "repotune.core.config.settings", "Completion": "repotune.core.engine.completer"}


def fit(
    paths: "str | Path | Sequence[str | Path]",
    settings: "Settings | None" = None,
    *,
    base: str | Path | None = None,
    minutes: float | None = None,
    out: str | Path | None = None,
    fresh: bool = False,
    yes: bool = False,
) -> "Fitted":
    """Do what `repotune fit` does. The result has `folder`, `verdict`, `summary` and `report`.

    `yes` agrees to what a remote backend sends and bills.
    Under torchrun only the first process returns. The others exit once training is over.
    """
    from repotune.core.extras import require_full_install

    require_full_install("`fit`")
    from repotune.app.training import fitting
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings
    from repotune.core.progress import log
    from repotune.finetune.backend import refuse

    def agree(notice: str) -> None:
        log.info("%s", notice)

    if isinstance(paths, str | Path):
        paths = [paths]
    folders = [_expand_home(Path(path)) for path in paths]
    overrides = {"base": None if base is None else str(base), "train.minutes": minutes, "out": out}
    chosen = read_settings(Settings, None, overrides, settings)
    fitted = fitting.fit(folders, chosen, fresh, agree if yes else refuse)
    if fitted is None:  # this is not torchrun's first process
        raise SystemExit(0)
    return fitted


def load(model: str | Path, *, device: str = "auto", dtype: "Precision" = "auto") -> "OpenModel":
    """Open a run folder, a model folder or a hub model. Call `complete(prefix, suffix)` on the result."""
    from repotune.app.serving.loading import open_model
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings

    settings = read_settings(Settings, None, {"device": device, "dtype": dtype})
    return open_model(_expand_home(model), settings)


def __getattr__(name: str) -> Any:
    if name in _IMPORTED_ON_USE:
        return getattr(import_module(_IMPORTED_ON_USE[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
