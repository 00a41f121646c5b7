"""`Settings` serves every command but `tokenize` and `pretrain`. Only commands, `app` and a run see it whole."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from repotune.core.config.paths import expand_home
from repotune.core.config.reading import read_shipped
from repotune.core.config.sections import (
    CACHE_MEGABYTES,
    Attention,
    CorpusSettings,
    Count,
    DatasetSettings,
    DraftSettings,
    EditSettings,
    EvalSettings,
    ExampleSettings,
    ExportSettings,
    Precision,
    PromptSettings,
    Runtime,
    SampleSettings,
    Section,
    ServeSettings,
    Strategy,
    TinkerSettings,
    TrainSettings,
)


class Settings(Section):
    base: Annotated[str, Field(min_length=1), AfterValidator(expand_home)] | None = None
    """The model to start from, as a folder or a hub name."""
    out: Path | None = None
    """The run folder. By default it is `runs/NAME`."""
    backend: Literal["local", "unsloth", "tinker"] = "local"
    device: str = "auto"
    devices: Count = 1
    """The number of GPUs, or of CPU processes, that train together."""
    strategy: Strategy = "auto"
    """The way in which several devices share the training."""
    dtype: Precision = "auto"
    """The type to compute in. int8 trains only in the CPU kernel; elsewhere training takes the fastest float type."""
    attention: Attention = "auto"
    """`blocks` reads a prompt's parts apart, so that each stays cached. `auto` does so if a trial finds that safe."""
    cache_megabytes: Count = CACHE_MEGABYTES
    """The memory for the engine's cache of keys and values."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    final: bool = False
    """If True, `fit` goes on after the verdict to learn the held-out files too."""
    corpus: CorpusSettings = CorpusSettings()
    prompt: PromptSettings = PromptSettings()
    examples: ExampleSettings = ExampleSettings()
    dataset: DatasetSettings = DatasetSettings()
    edits: EditSettings = EditSettings()
    tinker: TinkerSettings = TinkerSettings()
    train: TrainSettings = TrainSettings()
    eval: EvalSettings = EvalSettings()
    export: ExportSettings = ExportSettings()
    draft: DraftSettings = DraftSettings()
    sample: SampleSettings = SampleSettings()
    serve: ServeSettings = ServeSettings()

    @property
    def runtime(self) -> Runtime:
        return Runtime(
            self.device, self.dtype, self.devices, self.strategy, self.cache_megabytes, self.seed, self.attention
        )

    @model_validator(mode="after")
    def _held_out_folders_differ(self) -> Self:
        both = set(self.corpus.validation) & set(self.corpus.test)
        if both:
            raise ValueError(f"{min(both)} is named for both validation and test; give each its own folder")
        return self


def read_recipe(name: str | None) -> Settings | None:
    """Return the settings that ship under this name, or None if no name is given."""
    return read_shipped(Settings, Path(__file__).with_name("recipes"), name)
