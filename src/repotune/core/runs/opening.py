"""What a model's name stands for: a run, one generation of a run, a model folder or a hub model."""

from dataclasses import dataclass, replace
from pathlib import Path

from repotune.core.config.sections import ChatStyle, PromptSettings
from repotune.core.engine.assembly import base_layout, untuned_layout
from repotune.core.model.digests import noted_digest_of
from repotune.core.model.folders import locate
from repotune.core.model.loading import Model
from repotune.core.model.placement import Device
from repotune.core.model.untrained import stored_family, trained_family
from repotune.core.progress import log
from repotune.core.prompt.layout import Layout
from repotune.core.runs.assessment import Assessment
from repotune.core.runs.bases import base_of
from repotune.core.runs.damage import damage_in_model
from repotune.core.runs.decision import Choice, choose_tuned
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.layouts import trained_layout
from repotune.core.runs.naming import RunName, parse_run_name
from repotune.core.runs.run import Run
from repotune.core.shell import command_line
from repotune.errors import ConfigError, ModelError, StorageError


@dataclass(frozen=True)
class Serving:
    """The weights of a run that are to answer, and how."""

    run: Run
    generation: RunGeneration
    choice: Choice

    @classmethod
    def of(cls, name: RunName) -> "Serving":
        """A run serves what its pointer says. A named generation serves its tuned weights, however it scored."""
        run = Run.open(name.folder)
        if name.generation is None:
            choice = run.choice
            return cls(run, run.generation(choice.generation), choice)
        generation = run.generation(name.generation)
        choice = choose_tuned(generation.record.number, generation.assessment or Assessment())
        return cls(run, generation, choice.model_copy(update={"export": "tuned"}))

    @property
    def is_tuned(self) -> bool:
        return self.choice.system == "tuned"

    @property
    def name(self) -> str:
        return self.generation.model_name if self.is_tuned else self.generation.run_name

    @property
    def chat_style(self) -> ChatStyle | None:
        return self.generation.chat_style if self.is_tuned else None

    def answers_like(self, other: "Serving") -> bool:
        """Return whether both have the same weights and options, so that a server need not load anything."""
        return self._identity() == other._identity()

    def _identity(self) -> tuple[object, ...]:
        """A run that is made anew in the same folder has the same numbers, but other training."""
        return self.generation.record.training, self.choice.system, self.choice.options, self.choice.edit_threshold

    def weights(self) -> Path:
        """Return the model folder."""
        generation = self.generation
        generation.check_local()
        if not self.is_tuned:
            try:
                return base_of(generation, noted_digest_of)
            except ModelError as error:
                raise ModelError(f"{error} Or name {generation.numbered_folder} for its tuned model.") from error
        if damaged := damage_in_model(generation.model, noted_digest_of):
            served = self.run.pointer.choice
            is_served = served is None or served.generation == generation.record.number
            export = command_line("repotune", "export", self.run.folder if is_served else generation.folder)
            raise StorageError(f"{damaged} is damaged or missing. `{export}` makes it again.")
        return generation.model

    def layout(self, loaded: Model | None = None) -> Layout:
        """If the model is `loaded`, its files need not be read again."""
        layout = self.generation.plan.layout if self.is_tuned else layout_of_base(self.generation, loaded)
        return replace(layout, blend=layout.blend and self.choice.options.blend)


def serving_of(name: str | Path) -> Serving | None:
    """Return None for a model that is no run."""
    run_name = parse_run_name(name)
    return Serving.of(run_name) if run_name else None


def weights_of(name: str | Path, serving: Serving | None) -> Path:
    """Return the folder with the weights that `name` stands for, and tell the user of anything unexpected in that."""
    if serving is None:
        return locate(name, "Give a run folder, a model folder or a hub name.")
    if not serving.is_tuned:
        log.info("%s For the tuned model, name %s.", serving.choice.reason, serving.generation.numbered_folder)
    elif serving.generation.is_unmeasured:
        log.info("This model is unmeasured: it has learned what was held out too.")
    return serving.weights()


def model_folder(name: str | Path) -> Path:
    """Return the same folder, in silence."""
    serving = serving_of(name)
    return serving.weights() if serving else weights_of(name, None)


def home_of(name: str | Path, flag: str) -> Path:
    """Return the folder where a model's triples and draft head lie, unless the user names another with `flag`."""
    run_name = parse_run_name(name)
    folder = run_name.folder if run_name else Path(name)
    if not folder.is_dir():
        raise ConfigError(f"{name} has no folder of its own, so name one with {flag}.")
    return folder


def layout_for(
    name: str | Path, model: Model, serving: Serving | None, device: Device, asked: PromptSettings
) -> Layout:
    """A run keeps the layout that it was trained with, whatever is `asked`."""
    if serving:
        return serving.layout(model)
    return trained_layout(locate(name)) or untuned_layout(model, str(name), device, asked)


def layout_of_base(generation: RunGeneration, loaded: Model | None = None) -> Layout:
    """Return the layout in which a generation's base does best, with the generation's lengths."""
    if generation.record.left_remote:  # a hosted base has all of its markers, and its weights are not here
        return generation.plan.layout
    base = base_of(generation, noted_digest_of)
    name = generation.record.base
    family = trained_family(loaded.tokenizer, loaded.untrained, name) if loaded else stored_family(base, name)
    return base_layout(generation.plan.layout, family, trained_layout(base))
