"""`fit --final`: a second run, inside the first, that goes on to learn the held-out files and so has no verdict."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from repotune.app.sources import Sources
from repotune.app.training import follow_plan, run_on_backend, tables_of
from repotune.core.config.settings import Settings, TrainSettings
from repotune.core.corpus.document import Corpus
from repotune.core.corpus.languages import Languages
from repotune.core.model.device import release_memory
from repotune.core.progress import log
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.retrieval import Retriever
from repotune.core.runs.run import FINAL, Run, claimed
from repotune.core.runs.snapshot import corpus_fingerprint, load_corpus, save_corpus
from repotune.core.train.budget import count_steps
from repotune.core.train.checkpoints import Checkpoints
from repotune.core.train.devices import Devices, launched_count
from repotune.errors import ConfigError, StorageError
from repotune.features.edits.history import EditHistory
from repotune.finetune import planning
from repotune.finetune.backends.local import Backend, Consent, open_backend
from repotune.finetune.batches import PackBatches
from repotune.finetune.stream import HoleStream, MixedStream, Stream

_REVIEW_SHARE = 1 / 3  # of the windows come from what was learned before, so that it is not forgotten
_RATE_SHARE = 0.5
_CARRIED_OVER = {"settings", "sources", "base", "left_remote", "threshold", "edit_threshold"}


def check_final(sources: Sources) -> None:
    if not sources.corpus.part("train"):
        raise ConfigError("--final learns a repository's held-out files, and only datasets were named. Leave it out.")
    if launched_count() > 1:
        raise ConfigError(
            "--final trains after the verdict, when torchrun's other processes have ended. Leave it out, and then run "
            "the same command with --final and without torchrun."
        )


def train_final(measured: Run, verdict: str, consent: Consent) -> Run | None:
    """The measured run stays as it is, so that its report remains true of its files."""
    folder, settings = measured.folder / FINAL, measured.record.settings
    if verdict == "worse" or measured.training.best_step == 0:
        left = f" {folder} is from before this verdict, so delete it." if folder.exists() else ""
        log.warning("Tuning did not help, so --final has nothing to go on from.%s", left)
        return None
    with claimed(folder):
        if not Run.exists(folder):
            Run(folder, measured.record).update(**_unmeasured(measured))
        if not (run := Run.open(folder)).record.unmeasured:
            raise StorageError(f"{folder} holds another run, and --final needs that folder. Move it away.")
        run.update(**{key: getattr(measured.record, key) for key in _CARRIED_OVER})
        if run.record.training is None or not run.adapter.is_dir():
            if not any(Checkpoints(owner.checkpoints).resume() for owner in (run, measured)):
                raise StorageError(
                    f"--final goes on from {measured.checkpoints}, which is gone. Train again into another --out, or "
                    "with --fresh, which replaces this run."
                )
            save_corpus(_all_for_training(load_corpus(measured.corpus)), run.corpus)
            log.info("Going on to learn the held-out files, into %s.", folder)
            release_memory()
            run_on_backend(_learn, measured.folder, settings, consent)
            release_memory()
    return Run.open(folder)


def _unmeasured(measured: Run) -> dict[str, object]:
    corpus = corpus_fingerprint(_all_for_training(load_corpus(measured.corpus)))
    blank = dict.fromkeys(("plan", "training", "sampler_path", "exported", "evaluated"))
    return blank | {"unmeasured": True, "holes": 0, "fingerprints": measured.record.fingerprints | {"corpus": corpus}}


def _all_for_training(corpus: Corpus) -> Corpus:
    return replace(
        corpus, documents=tuple(replace(document, split="train", cuts=None) for document in corpus.documents)
    )


def _learn(folder: Path, devices: Devices, consent: Consent) -> None:
    measured, run = Run.open(folder), Run.open(folder / FINAL)
    resumed, settings = run.record.plan, run.record.settings
    plan = resumed or measured.plan.model_copy(update={"learning_rate": measured.plan.learning_rate * _RATE_SHARE})
    with closing(open_backend(run, True, plan.longest or plan.layout.limit, devices, consent, plan.taught)) as backend:
        stream = _stream(measured, settings.model_copy(update={"seed": settings.seed + 1}), backend)
        backend.make_room(stream, plan)
        if resumed is None:  # the held-out files are seen as often as the others were
            budget = TrainSettings(passes=measured.training.passes or 1, steps=len(measured.training.losses))
            plan.steps = count_steps(stream, plan.batch_tokens, budget, backend.time_steps).planned
            plan.most_steps = None
        if not devices.from_main(devices.is_main and Checkpoints(run.checkpoints).resume() is not None):
            state = Checkpoints(measured.checkpoints).load(measured.training.best_step)
            if "deepspeed" in state and devices.strategy != "deepspeed":  # its moments suit no other layout
                state = backend.trainer.state() | {"weights": state["weights"]}
            backend.trainer.restore(state)
        # Nothing is held out now, so the first batch stands in for validation, and the last step is the one to keep.
        batches = PackBatches(stream, plan.batch_tokens, stream.batch(0, plan.batch_tokens)[0], devices)
        follow_plan(run, plan, backend, stream, batches)


def _stream(measured: Run, settings: Settings, backend: Backend) -> Stream:
    plan, corpus, base = measured.plan, load_corpus(measured.corpus), backend.base
    history = EditHistory.load(measured.history) if settings.edits.learn else None
    review = planning.open_streams(settings, plan, base, corpus, tables_of(measured), history, backend.longest)[0]
    builder = PromptBuilder(base.tokenizer, replace(plan.layout, limit=backend.longest), Retriever(corpus.documents))
    held_out, languages = [*corpus.part("validation"), *corpus.part("test")], Languages(settings.corpus.languages)
    new = HoleStream(held_out, languages, builder, settings.examples, plan.context_weight, settings.seed)
    return MixedStream(new, review, _REVIEW_SHARE, 1)
