"""The models that a report compares: on this machine, or wherever a backend keeps them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol, cast, get_args

from repotune.core.config.sections import Precision, PromptSettings, Runtime
from repotune.core.engine.assembly import make_completer, untuned_layout
from repotune.core.engine.completer import BatchCompleter, Completer
from repotune.core.engine.drafting import Drafter
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import TextGenerator
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.model.device import choose_device, release_memory
from repotune.core.model.loading import Model, load_model
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.layout import Layout
from repotune.core.runs.bases import base_of
from repotune.core.runs.layouts import trained_layout
from repotune.core.runs.run import Run
from repotune.evaluate.exported import LlamaServerCompleter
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

    def __init__(
        self, base: Path, base_name: str, runtime: Runtime, run: Run | None = None, prompt: PromptSettings | None = None
    ) -> None:
        """`prompt` is for a base without a run."""
        self.base, self._base_name, self._run, self._prompt = base, base_name, run, prompt or PromptSettings()
        self.device, self._dtype = choose_device(runtime.device), runtime.dtype
        self._loaded: dict[tuple[ModelName, Precision | None], Model] = {}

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
        if (model, dtype) not in self._loaded:
            self.release()
            self._loaded[model, dtype] = loaded = self._read(model, dtype or self._dtype)
            if dtype is None and self._dtype == "auto" and loaded.decoder.precision in get_args(Precision):
                self._dtype = cast(Precision, loaded.decoder.precision)  # whatever memory is free by the next one
        return self._loaded[model, dtype]

    def release(self) -> None:
        if self._loaded:
            self._loaded.clear()
            release_memory()

    def _read(self, model: ModelName, dtype: Precision) -> Model:
        if self._run and model == "exported":
            return load_exported(self._run, self.device, dtype)
        return load_model(self._run.model if self._run and model == "tuned" else self.base, self.device, dtype)

    def generator(self, model: ModelName) -> Engine:
        return Engine(self.load(model), LookupDrafter())

    def completer(self, model: ModelName, codebase: Codebase | None, drafter: Drafter | None = None) -> Completer:
        if model == "exported":
            plain = make_completer(self.load(model), self._layout(model), None, drafter)
            return LlamaServerCompleter(plain.engine, plain.builder)
        return make_completer(self.load(model), self._layout(model), codebase, drafter)

    def _layout(self, model: ModelName) -> Layout:
        trained = self._run.plan.layout if self._run else None
        if trained is None or model == "base":
            own = trained_layout(self.base)
            return untuned_layout(self.load(model), self._base_name, self.device, trained, own, self._prompt)
        return trained.as_in_llama_server() if model == "exported" else trained
