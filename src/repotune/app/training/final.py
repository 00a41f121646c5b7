"""`fit --final`: a run in `RUN/final` that goes on to learn what was held out, and so has no verdict of its own."""

from pathlib import Path

from repotune.app.training.driver import build_trained, launch_training, needs_training
from repotune.app.training.scoring import conclude
from repotune.core.corpus.document import Corpus
from repotune.core.progress import log
from repotune.core.runs.damage import needs_making
from repotune.core.runs.decision import objection
from repotune.core.runs.generation import GenerationRecord, RunGeneration
from repotune.core.runs.run import Run, claimed
from repotune.core.runs.snapshot import corpus_fingerprint, load_corpus, save_corpus
from repotune.core.runs.succession import all_for_training
from repotune.core.train.checkpoints import Checkpoints
from repotune.core.train.devices import launched_count
from repotune.errors import ConfigError, StorageError
from repotune.finetune.backend import Consent


def check_final(corpus: Corpus) -> None:
    if not corpus.part("train"):
        raise ConfigError("--final learns a repository's held-out files, and only datasets were named. Leave it out.")
    if launched_count() > 1:
        raise ConfigError(
            "--final trains after the verdict, when torchrun's other processes have ended. Leave it out, and then run "
            "the same command with --final and without torchrun."
        )


def make_final(run: Run, measured: RunGeneration, consent: Consent) -> Path | None:
    """Return the final run's folder. The measured generation stays as it is, so that its report remains true."""
    assessment = measured.assessment
    if assessment is None or objection(assessment):
        log.warning("Tuning did not help, so --final has nothing to go on from.")
        return None
    with claimed(run.final) as final:
        generation = _open_final(final, measured)
        if needs_training(generation):
            if not any(Checkpoints(owner.checkpoints).resume() for owner in (generation, measured)):
                raise StorageError(
                    f"--final goes on from {measured.checkpoints}, which is gone. Train again into another --out, or "
                    "with --fresh, which replaces this run."
                )
            log.info("Going on to learn what was held out, into %s.", final.folder)
            launch_training(generation, consent)
        generation = build_trained(generation)
        generation.assess(assessment.handed_on())
        conclude(final, generation)
    return run.final


def _open_final(final: Run, measured: RunGeneration) -> RunGeneration:
    record = measured.record
    corpus = all_for_training(load_corpus(measured.corpus))
    generation = final.fit or final.begin(
        GenerationRecord(
            number=1,
            kind="final",
            settings=record.settings,
            sources=record.sources,
            base=record.base,
            fingerprints=record.fingerprints | {"corpus": corpus_fingerprint(corpus)},
            commit=record.commit,
        )
    )
    if not generation.is_unmeasured:
        raise StorageError(f"{final.folder} holds another run, and --final needs that folder. Move it away.")
    same_export = generation.asked_quantization == measured.asked_quantization
    generation.update(
        settings=record.settings,
        sources=record.sources,
        base=record.base,
        left_remote=record.left_remote,
        exported=generation.record.exported if same_export else None,
    )
    if needs_making(generation.corpus):
        save_corpus(corpus, generation.corpus)
    return generation
