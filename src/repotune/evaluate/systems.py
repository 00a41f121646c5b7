"""The models that a report compares: on this machine, or wherever a backend keeps them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol, cast, get_args

from repotune.core.config.sections import Precision, PromptSettings, Runtime
from repotune.core.engine.assembly import make_completer, untuned_layout
from repotune.core.engine.completer import BatchCompleter, Completer
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import TextGenerator
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.engine.scheduler import run_one
from repotune.core.model.device import choose_device, release_memory
from repotune.core.model.folders import model_fingerprint
from repotune.core.model.loading import Model, load_model
from repotune.core.progress import log
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.layout import Layout
from repotune.core.runs.attention import choose_attention
from repotune.core.runs.bases import base_of
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.layouts import trained_layout
from repotune.core.runs.opening import layout_of_base
from repotune.evaluate.exported import LlamaServerCompleter
from repotune.export.building import load_exported
from repotune.export.launch import stops_at_line_end

ModelName = Literal["tuned", "exported", "base", "base_exported"]
"""The two exported ones are asked as llama-server asks. `base_exported` has the weights of `base`."""


class Systems(Protocol):
    caveats: tuple[str, ...]
    """What the reader of a report should know about how the models were asked."""

    @property
    def models(self) -> Sequence[ModelName]: ...

    @property
    def precision(self) -> str: ...

    def generator(self, model: ModelName) -> TextGenerator: ...

    def completer(self, model: ModelName, codebase: Codebase | None) -> BatchCompleter: ...


class LocalSystems:
    """One model is in memory at a time, so let go of a completer before asking for that of another model."""

    caveats: tuple[str, ...] = ()

    def __init__(
        self,
        base: Path,
        base_name: str,
        runtime: Runtime,
        generation: RunGeneration | None = None,
        prompt: PromptSettings | None = None,
    ) -> None:
        """`prompt` gives the lengths for a base without a generation."""
        self.base = base
        self.device = choose_device(runtime.device)
        self._base_name = base_name
        self._generation = generation
        self._prompt = prompt or PromptSettings()
        self._dtype = runtime.dtype
        self._attention = runtime.attention
        self._loaded: dict[tuple[ModelName, Precision | None], Model] = {}

    @classmethod
    def of(cls, generation: RunGeneration, runtime: Runtime) -> "LocalSystems":
        return cls(base_of(generation), generation.record.base, runtime, generation)

    @property
    def models(self) -> list[ModelName]:
        if self._generation is None:
            return ["base"]
        return ["tuned", "exported", "base"] if self._generation.has_gguf else ["tuned", "base"]

    @property
    def precision(self) -> str:
        return self.load(self.models[0]).decoder.precision

    def load(self, model: ModelName, dtype: Precision | None = None) -> Model:
        key: tuple[ModelName, Precision | None] = ("base" if model == "base_exported" else model, dtype)
        if key not in self._loaded:
            self.release()
            self._loaded[key] = self._read(model, dtype or self._dtype)
            precision = self._loaded[key].decoder.precision
            if dtype is None and self._dtype == "auto" and precision in get_args(Precision):
                self._dtype = cast(Precision, precision)  # the next model gets the same, whatever memory is free then
        return self._loaded[key]

    def release(self) -> None:
        if self._loaded:
            self._loaded.clear()
            release_memory()

    def generator(self, model: ModelName) -> Engine:
        return Engine(self.load(model), LookupDrafter())

    def completer(self, model: ModelName, codebase: Codebase | None) -> Completer:
        layout = self._layout(model)
        if model in ("tuned", "base") or self._generation is None:
            return self._as_served(make_completer(self.load(model), layout, codebase))
        plain = make_completer(self.load(model), layout.as_in_llama_server())
        return LlamaServerCompleter(plain, stops_at_line_end(layout, self._generation.plan.layout))

    def _as_served(self, completer: Completer) -> Completer:
        """A trial that is due is made now, so that the scores are of what a server will do."""
        fingerprint = self._generation.record.fingerprints["base"] if self._generation else model_fingerprint(self.base)
        if trial := choose_attention(completer, self._attention, fingerprint):
            log.info("Trying block attention on this base, which is done once.")
            run_one(trial())
        return completer

    def _read(self, model: ModelName, dtype: Precision) -> Model:
        if self._generation and model == "exported":
            return load_exported(self._generation, self.device, dtype)
        if self._generation and model == "tuned":
            return load_model(self._generation.model, self.device, dtype)
        return load_model(self.base, self.device, dtype)

    def _layout(self, model: ModelName) -> Layout:
        if self._generation is None:
            own = trained_layout(self.base)
            return own or untuned_layout(self.load(model), self._base_name, self.device, self._prompt)
        if model in ("tuned", "exported"):
            return self._generation.plan.layout
        return layout_of_base(self._generation)
