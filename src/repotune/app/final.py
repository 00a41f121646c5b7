"""`fit --final`: a second run, inside the first, that goes on to learn the held-out files and so has no verdict."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from repotune.app import wiring
from repotune.app.start import needs_training
from repotune.app.training import run_stage, start_session, stream_setup
from repotune.core.config.sections import TrainSettings
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Corpus
from repotune.core.model.device import release_memory
from repotune.core.progress import log
from repotune.core.runs.damage import needs_making
from repotune.core.runs.run import FINAL, Plan, Run, claimed
from repotune.core.runs.snapshot import corpus_fingerprint, load_corpus, save_corpus
from repotune.core.train.checkpoints import Checkpoints
from repotune.core.train.devices import Devices, launched_count
from repotune.errors import ConfigError, StorageError
from repotune.finetune.backend import Consent, TrainingSession
from repotune.finetune.budget import count_steps
from repotune.finetune.holes import HoleSource
from repotune.finetune.source import TrainingSource, open_streams
from repotune.finetune.stream import MixedStream, Stream
from repotune.finetune.tuning import follow_plan

_REVIEW_SHARE = 1 / 3  # of the windows come from what was learned before, so that it is not forgotten
_RATE_SHARE = 0.5
_CARRIED_OVER = {"settings", "sources", "base", "left_remote", "threshold", "cuts_lines", "blend", "edit_threshold"}


def check_final(corpus: Corpus) -> None:
    if not corpus.part("train"):
        raise ConfigError("--final learns a repository's held-out files, and only datasets were named. Leave it out.")
    if launched_count() > 1:
        raise ConfigError(
            "--final trains after the verdict, when torchrun's other processes have ended. Leave it out, and then run "
            "the same command with --final and without torchrun."
        )


def train_final(measured: Run, verdict: str, consent: Consent) -> Run | None:
    """The measured run stays as it is, so that its report remains true of its files."""
    folder = measured.folder / FINAL
    if verdict == "worse" or measured.training.best_step == 0:
        left = f" {folder} is from before this verdict, so delete it." if folder.exists() else ""
        log.warning("Tuning did not help, so --final has nothing to go on from.%s", left)
        return None
    with claimed(folder):
        if not Run.exists(folder):
            Run(folder, measured.record).update(**_unmeasured(measured))
        if not (run := Run.open(folder)).record.unmeasured:
            raise StorageError(f"{folder} holds another run, and --final needs that folder. Move it away.")
        exported = run.record.exported if run.quantization == measured.quantization else None
        run.update(**{key: getattr(measured.record, key) for key in _CARRIED_OVER}, exported=exported)
        if needs_making(run.corpus):
            save_corpus(_all_for_training(load_corpus(measured.corpus)), run.corpus)
        if needs_training(run):
            if not any(Checkpoints(owner.checkpoints).resume() for owner in (run, measured)):
                raise StorageError(
                    f"--final goes on from {measured.checkpoints}, which is gone. Train again into another --out, or "
                    "with --fresh, which replaces this run."
                )
            log.info("Going on to learn the held-out files, into %s.", folder)
            release_memory()
            run_stage(_learn, measured, consent)
            release_memory()
    return Run.open(folder)


def _unmeasured(measured: Run) -> dict[str, object]:
    corpus = corpus_fingerprint(_all_for_training(load_corpus(measured.corpus)))
    blank = dict.fromkeys(("plan", "training", "sampler_path", "exported", "evaluated"))
    return blank | {
        "unmeasured": True,
        "holes": 0,
        "under_way": False,
        "fingerprints": measured.record.fingerprints | {"corpus": corpus},
    }


def _all_for_training(corpus: Corpus) -> Corpus:
    return replace(
        corpus, documents=tuple(replace(document, split="train", cuts=None) for document in corpus.documents)
    )


def _learn(folder: Path, devices: Devices, consent: Consent) -> None:
    measured, run = Run.open(folder), Run.open(folder / FINAL)
    resumed, settings = run.record.plan, run.record.settings
    plan = resumed or measured.plan.model_copy(update={"learning_rate": measured.plan.learning_rate * _RATE_SHARE})
    sources, longest = wiring.stored_sources(measured), plan.longest or plan.layout.limit
    with start_session(run, sources, plan, longest, devices, consent) as session:
        stream = _stream(sources, session, plan, settings.model_copy(update={"seed": settings.seed + 1}))
        session.make_room(stream, plan)
        if resumed is None:  # the held-out files are seen as often as the others were
            budget = TrainSettings(passes=measured.training.passes or 1, steps=len(measured.training.losses))
            plan.steps = count_steps(stream, plan.batch_tokens, budget, session.time_steps).planned
            plan.most_steps = None
        if not devices.from_main(devices.is_main and Checkpoints(run.checkpoints).resume() is not None):
            state = Checkpoints(measured.checkpoints).load(measured.training.best_step)
            if "deepspeed" in state and devices.strategy != "deepspeed":  # its moments suit no other layout
                state = session.trainer.state() | {"weights": state["weights"]}
            session.trainer.restore(state)
        # Nothing is held out now, so the first batch stands in for validation, and the last step is the one to keep.
        validation = stream.batch(0, plan.batch_tokens)[0]
        follow_plan(run, plan, session, stream, validation, settings.train, settings.seed)


def _stream(sources: Sequence[TrainingSource], session: TrainingSession, plan: Plan, settings: Settings) -> Stream:
    corpus = sources[0].corpus
    review = open_streams(sources, stream_setup(session, plan, corpus.part("train"), settings)).train
    held_out = [*corpus.part("validation"), *corpus.part("test")]
    setup = stream_setup(session, plan, corpus.documents, settings)
    return MixedStream(HoleSource(corpus, settings.examples).stream(held_out, setup), review, _REVIEW_SHARE)
