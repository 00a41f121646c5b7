"""The models that a report compares: on this machine, or wherever a backend keeps them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol

from repotune.core.config.sections import Precision, Runtime
from repotune.core.engine.assembly import make_completer, untuned_layout
from repotune.core.engine.completer import BatchCompleter, Completer
from repotune.core.engine.drafting import Drafter
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import TextGenerator
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.model.device import choose_device
from repotune.core.model.loading import Model, load_model
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.layout import Layout
from repotune.core.runs.bases import base_of
from repotune.core.runs.layouts import trained_layout
from repotune.core.runs.run import Run
from repotune.export.exporting import load_exported

ModelName = Literal["tuned", "base", "exported"]


class Systems(Protocol):
    caveats: tuple[str, ...]
    """What the reader of a report should know about how these were asked."""

    @property
    def models(self) -> Sequence[ModelName]: ...

    @property
    def precision(self) -> str: ...

    def generator(self, model: ModelName) -> TextGenerator: ...

    def completer(self, model: ModelName, codebase: Codebase | None) -> BatchCompleter: ...


class LocalSystems:
    """Holds one model in memory at a time, so let go of what it gave before asking for another."""

    caveats: tuple[str, ...] = ()

    def __init__(self, base: Path, base_name: str, runtime: Runtime, run: Run | None = None) -> None:
        self.base, self._base_name, self._run = base, base_name, run
        self.device, self._dtype = choose_device(runtime.device), runtime.dtype
        self._loaded: dict[tuple[ModelName, Precision], Model] = {}

    @classmethod
    def of(cls, run: Run, runtime: Runtime) -> "LocalSystems":
        return cls(base_of(run), run.record.base, runtime, run)

    @property
    def models(self) -> list[ModelName]:
        if self._run is None:
            return ["base"]
        return ["tuned", "base", "exported"] if self._run.has_gguf else ["tuned", "base"]

    @property
    def precision(self) -> str:
        return self.load(self.models[0]).decoder.precision

    def load(self, model: ModelName, dtype: Precision | None = None) -> Model:
        dtype, run = dtype or self._dtype, self._run
        if (model, dtype) not in self._loaded:
            self._loaded.clear()
            if run and model == "exported":
                self._loaded[model, dtype] = load_exported(run, self.device, dtype)
            else:
                folder = run.model if run and model == "tuned" else self.base
                self._loaded[model, dtype] = load_model(folder, self.device, dtype)
        return self._loaded[model, dtype]

    def generator(self, model: ModelName) -> Engine:
        return Engine(self.load(model), LookupDrafter())

    def completer(self, model: ModelName, codebase: Codebase | None, drafter: Drafter | None = None) -> Completer:
        return make_completer(self.load(model), self._layout(model), codebase, drafter)

    def _layout(self, model: ModelName) -> Layout:
        trained = self._run.plan.layout if self._run else None
        if trained is None or model == "base":
            return untuned_layout(self.load(model), self._base_name, self.device, trained, trained_layout(self.base))
        return trained.as_in_llama_server() if model == "exported" else trained
