"""Writing a model folder as a GGUF file with its Modelfile."""

from dataclasses import dataclass
from pathlib import Path

from repotune.core import storage
from repotune.core.config.sections import Quantization
from repotune.core.progress import log
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.bases import base_of
from repotune.core.runs.damage import needs_making
from repotune.core.runs.digests import record_digests
from repotune.core.runs.generation import GGUF, MODELFILE, RunGeneration
from repotune.core.runs.opening import layout_of_base
from repotune.export.gguf_file import write_gguf
from repotune.export.launch import llama_server_command, modelfile


@dataclass(frozen=True)
class Exportable:
    """A model folder, with all that its export needs to know."""

    model: Path
    name: str
    layout: Layout
    stands_in_for: Layout | None = None
    """The layout of the tuned model, if this is the base that is exported in its place."""

    @classmethod
    def tuned(cls, generation: RunGeneration) -> "Exportable":
        return cls(generation.model, generation.model_name, generation.plan.layout)

    @classmethod
    def base(cls, generation: RunGeneration) -> "Exportable":
        return cls(base_of(generation), generation.run_name, layout_of_base(generation), generation.plan.layout)

    def write(self, folder: Path, quantization: Quantization) -> None:
        builder = self._builder()
        log.info("Writing %s as a GGUF file (%s).", "the base" if self.stands_in_for else self.name, quantization)
        write_gguf(self.model, folder / GGUF, quantization, builder.markers, self.name, builder.layout)
        self._write_modelfile(folder, builder)

    def write_missing(self, folder: Path, quantization: Quantization) -> None:
        """Write whichever of the two files is missing or damaged."""
        if needs_making(folder / GGUF):
            self.write(folder, quantization)
        elif needs_making(folder / MODELFILE):
            self._write_modelfile(folder, self._builder())
        record_digests([folder / GGUF])

    def command(self, folder: Path) -> str:
        """Return the command that runs the GGUF file of `folder` in llama-server."""
        return llama_server_command(folder / GGUF, self.layout, self.stands_in_for)

    def _write_modelfile(self, folder: Path, builder: PromptBuilder) -> None:
        storage.write_text(folder / MODELFILE, modelfile(folder / GGUF, builder, self.stands_in_for))

    def _builder(self) -> PromptBuilder:
        return PromptBuilder(Tokenizer.load(self.model), self.layout.filling())
