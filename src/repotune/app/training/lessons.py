"""How the three kinds of generation differ: what each starts from, what it learns, and for how long."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from safetensors.torch import load_file

from repotune.app.training import wiring
from repotune.core.config.sections import TrainSettings
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Document
from repotune.core.corpus.languages import Languages
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.runs.generation import Plan, RunGeneration
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.core.runs.succession import changed_parts, held_out_parts
from repotune.core.train.checkpoints import Checkpoints
from repotune.finetune.backend import TrainingSession
from repotune.finetune.holes import HoleSource
from repotune.finetune.source import Streams, StreamSetup, TrainingSource, open_streams
from repotune.finetune.stream import MixedStream, Stream

_REVIEW_SHARE = 1 / 3  # of the windows come from what was learned before, so that it is not forgotten
# These are shares of the fit's peak learning rate.
_FINAL_RATE_SHARE = 0.5
_REFRESH_RATE_SHARE = 0.3


@dataclass(frozen=True)
class Lesson:
    sources: Sequence[TrainingSource]
    plan: Plan | None
    """The plan to go on with, all but its number of steps. A fit has none, and derives its own."""
    start: Callable[[TrainingSession], None] | None
    """This puts the first weights into a session. A fit has none, and starts from the base."""
    streams: Callable[[TrainingSession, Plan], Streams]
    budget: TrainSettings
    seed: int
    validates: bool
    """True if validation chooses the checkpoint. If not, the last one is kept."""


def lesson_for(generation: RunGeneration) -> Lesson:
    if generation.record.kind == "refresh":
        return _refresh(generation, Run.open(generation.run_folder))
    if generation.record.kind == "final":
        return _final(generation, Run.open(generation.run_folder.parent).lineage[0])
    return _fit(generation)


def _fit(generation: RunGeneration) -> Lesson:
    """Start from the base, and learn the training files for the user's budget."""
    settings = generation.record.settings
    sources = wiring.stored_sources(generation)

    def streams(session: TrainingSession, plan: Plan) -> Streams:
        setup = _setup(session, plan, sources[0].corpus.part("train"), settings, settings.seed)
        return open_streams(sources, setup)

    return Lesson(sources, None, None, streams, settings.train, settings.seed, validates=True)


def _final(generation: RunGeneration, measured: RunGeneration) -> Lesson:
    """Start from the measured checkpoint, and learn what was held out as often as the rest was learned."""
    settings = generation.record.settings
    sources = wiring.stored_sources(measured)
    corpus = sources[0].corpus
    stream_seed = settings.seed + 1

    def start(session: TrainingSession) -> None:
        state = Checkpoints(measured.checkpoints).load(measured.training.best_step)
        if "deepspeed" in state and session.trainer.devices.strategy != "deepspeed":  # its moments suit no other
            state = session.trainer.state() | {"weights": state["weights"]}
        session.trainer.restore(state)

    def streams(session: TrainingSession, plan: Plan) -> Streams:
        review = open_streams(sources, _setup(session, plan, corpus.part("train"), settings, stream_seed))
        held_out = held_out_parts(corpus)
        setup = _setup(session, plan, corpus.documents, settings, stream_seed)
        return _with_review(HoleSource(corpus, settings.examples).stream(held_out, setup), review)

    plan = _at_rate(measured.plan, measured.plan.learning_rate * _FINAL_RATE_SHARE)
    trained = measured.training
    steps = max(1, trained.best_step)  # the steps after the kept one did not help
    budget = TrainSettings(passes=trained.passes * steps / len(trained.losses) or 1, steps=steps)
    return Lesson(sources, plan, start, streams, budget, settings.seed, validates=False)


def _refresh(generation: RunGeneration, run: Run) -> Lesson:
    """Start from the adapter of the run's present generation, and learn the lines that are new since."""
    settings = generation.record.settings
    present = run.served
    sources = wiring.stored_sources(generation)
    today = sources[0].corpus
    seed = settings.seed + generation.record.number

    def start(session: TrainingSession) -> None:
        state = session.trainer.state()
        stored = load_file(present.adapter / "adapter_model.safetensors")
        weights = {name: stored[name.replace(".default", "")] for name in state["weights"]}  # as PEFT saves them
        session.trainer.restore(state | {"weights": weights})

    def streams(session: TrainingSession, plan: Plan) -> Streams:
        setup = _setup(session, plan, today.part("train"), settings, seed)
        changes = changed_parts(today, load_corpus(present.corpus))
        return _with_review(HoleSource(today, settings.examples).stream(changes, setup), open_streams(sources, setup))

    plan = _at_rate(present.plan, run.lineage[0].plan.learning_rate * _REFRESH_RATE_SHARE)
    return Lesson(sources, plan, start, streams, settings.train, seed, validates=False)


def _setup(
    session: TrainingSession, plan: Plan, retrievable: Sequence[Document], settings: Settings, seed: int
) -> StreamSetup:
    builder = PromptBuilder(session.base.tokenizer, replace(plan.layout, limit=session.longest), Codebase(retrievable))
    languages = Languages(settings.corpus.languages)
    return StreamSetup(session.base, builder, languages, plan.context_weight, seed, settings.train.boost)


def _with_review(new: Stream, review: Streams) -> Streams:
    return replace(review, train=MixedStream(new, review.train, _REVIEW_SHARE))


def _at_rate(plan: Plan, learning_rate: float) -> Plan:
    return plan.model_copy(update={"learning_rate": learning_rate})
