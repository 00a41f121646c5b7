"""`refresh`: learn what has changed as a new generation of the run, which is served if the decision says so."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from repotune.app.training import wiring
from repotune.app.training.driver import build_trained, launch_training
from repotune.app.training.preflight import check_room
from repotune.app.training.scoring import assessment_from, conclude, draw_eval_set, score, store_scores
from repotune.app.training.start import commit_of, with_adamw
from repotune.core import storage
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Corpus, Hole
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import scan
from repotune.core.engine.completer import Completer
from repotune.core.progress import bar, log
from repotune.core.runs.activity import announced
from repotune.core.runs.adapters import keep_adapter_whole
from repotune.core.runs.assessment import Assessment, Contest, ServingOptions
from repotune.core.runs.decision import Choice, decide, objection
from repotune.core.runs.generation import GenerationRecord, RunGeneration
from repotune.core.runs.learned import without_learned_by, without_lines_learned_by
from repotune.core.runs.open_model import threshold_of
from repotune.core.runs.run import Run, claimed
from repotune.core.runs.snapshot import corpus_fingerprint, load_corpus, save_corpus
from repotune.core.runs.succession import changed_parts, split_as_before
from repotune.core.runs.usage import UsageLog, threshold_from_use
from repotune.errors import ConfigError, StorageError
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.systems import LocalSystems, ModelName
from repotune.export.building import repair
from repotune.export.settling import settle
from repotune.finetune.backend import refuse

MINUTES = 2
HOLES = 24
"""The usual number of validation passages, and of test lines."""

_NO_NEW_CUT_OFF = (
    "The run's cut-off cannot move, since enough new commits must stay held out to judge it. A shallow clone, an older "
    "branch or one very large commit can cause that too. `repotune fit --fresh` starts anew."
)


@dataclass(frozen=True)
class Refreshed:
    outcome: Literal["promoted", "declined", "unchanged", "rolled_back"]
    generation: int
    """The generation that the run points to now."""
    summary: str
    old_loss: float | None = None
    new_loss: float | None = None


def refresh(folder: Path, settings: Settings) -> Refreshed:
    """`settings` are the run's own, with this command's budget, device and number of holes."""
    with claimed(folder) as run:
        _check_refreshable(run)
        repair(run.served)
        choice = settle(run)
        present = run.served
        before = load_corpus(present.corpus)
        today = _todays_corpus(present, before, settings)
        if today is None:
            return Refreshed("unchanged", choice.generation, f"{_NO_NEW_CUT_OFF} {choice.reason}")
        changed = [document for document in changed_parts(today, before) if document.code]
        if not changed or corpus_fingerprint(today) in _tried_before(run):
            why = "These files were tried before" if changed else "No training file has new code"
            return Refreshed("unchanged", choice.generation, f"{why}. {choice.reason}")

        log.info("Training files with new code: %d.", len(changed))
        eval_set = draw_eval_set(today, settings, _test_lines(present, choice, settings))
        try:
            with announced(present.repositories):
                new = _begin(run, present, today, settings)
                launch_training(new, refuse)
                return _judge(run, choice, build_trained(new), eval_set)
        finally:
            run.discard_pending()


def rollback(folder: Path) -> Refreshed:
    Run.named(folder)
    with claimed(folder) as run:
        served = settle(run).generation if run.numbers else run.choice.generation
        if served == min(run.candidates):
            raise StorageError(f"{folder} serves its first generation, so there is none to go back to.")
        earlier = {number: assessment for number, assessment in run.candidates.items() if number < served}
        repair(run.generation(decide(earlier).generation))
        for generation in run.lineage:
            if generation.record.number >= served:
                generation.roll_back()
        choice = settle(run)
    return Refreshed("rolled_back", choice.generation, f"Generation {served} is rolled back. {choice.reason}")


def _check_refreshable(run: Run) -> None:
    fit = run.fit
    if fit is None or fit.is_pending:
        raise StorageError(f"{run.folder} is not finished. Run the same `repotune fit` again first.")
    if fit.record.kind != "fit":
        raise ConfigError(f"{run.folder} was made from another run. Refresh the one that `fit --out` named.")
    present = run.served
    if not wiring.can_refresh(fit.record.settings) or not load_corpus(present.corpus).part("train"):
        raise ConfigError("Only a run that learned a repository on the local backend can be refreshed. Fit again.")
    if damaged := keep_adapter_whole(present):
        raise StorageError(f"{damaged} is damaged or missing. Restore it, roll back, or fit again.")


def _todays_corpus(present: RunGeneration, before: Corpus, settings: Settings) -> Corpus | None:
    """A run goes on holding out what it began with. If that is commits, return None unless the cut-off can move."""
    paths = [Path(source) for source in present.record.sources]
    languages = Languages(settings.corpus.languages)
    if before.history is None:
        scanned = scan(paths, settings.corpus.model_copy(update={"hold_out": "files"}))
        unseen = without_learned_by(present.record.base, scanned, languages, needs_test=False)
        return split_as_before(unseen, before, languages)
    scanned = scan(paths, settings.corpus)
    if scanned.history is None or scanned.history.cut_off == before.history.cut_off:
        return None
    today = without_lines_learned_by(str(present.model), scanned)
    return today if today.history and today.history.commits_of("validation") else None


def _tried_before(run: Run) -> set[str | None]:
    """Return the fingerprints of the code that was learned and then declined, vetoed or rolled back."""
    served = run.choice.generation
    later = [generation for generation in run.lineage if generation.record.number > served]
    return {run.pointer.declined, *(generation.record.fingerprints["corpus"] for generation in later)}


def _test_lines(present: RunGeneration, choice: Choice, settings: Settings) -> int:
    """To take the place of the base, a generation is tested on as many lines as the one that lost to it."""
    if settings.eval.holes:
        return settings.eval.holes
    if choice.system == "tuned" or present.assessment is None:
        return HOLES
    return max(HOLES, present.assessment.lines)


def _begin(run: Run, present: RunGeneration, today: Corpus, settings: Settings) -> RunGeneration:
    old = present.record
    new = run.begin(
        GenerationRecord(
            number=run.next_number,
            kind="refresh",
            settings=with_adamw(settings),
            sources=old.sources,
            base=old.base,
            fingerprints=old.fingerprints | {"corpus": corpus_fingerprint(today)},
            commit=commit_of([Path(source) for source in old.sources], settings.corpus.until),
        )
    )
    check_room(new)
    save_corpus(today, new.corpus)
    for file in (present.history, present.tables):
        if file.exists():
            with storage.atomic(new.folder / file.name) as copy:
                storage.link(file, copy)
    wiring.follow_cut_off(new, today)
    return new


def _judge(run: Run, before: Choice, new: RunGeneration, eval_set: EvalSet) -> Refreshed:
    """Validation passages compare the new generation with what is served. Only a winner goes on to the test."""
    settings = new.record.settings
    validation = _validation_loss(run.served, before, new, eval_set)
    new.assessment = Assessment(validation_loss=validation)
    if objection(new.assessment) is None:
        report = score(new, LocalSystems.of(new, settings.runtime), eval_set, settings)
        assessment = assessment_from(report, new, settings)
        if before.system == "tuned":
            assessment.tuned = _moved_by_use(run, before, assessment.tuned)
        store_scores(new, report, assessment)

    losses = (validation.rival, validation.tuned) if validation else (None, None)
    if fault := objection(new.assessment):
        run.point(run.pointer.model_copy(update={"declined": new.record.fingerprints["corpus"]}))
        summary = (
            f"The new generation is declined, since {fault}. The next refresh tries these changes with newer ones."
        )
        return Refreshed("declined", before.generation, summary, *losses)

    storage.remove(new.checkpoints)
    conclude(run, new)
    run.keep_only({run.lineage[0].record.number, before.generation, new.record.number})
    summary = run.choice.reason
    if validation:
        summary = f"In validation the loss went from {validation.rival:.3f} to {validation.tuned:.3f}. {summary}"
    return Refreshed("promoted", new.record.number, summary, *losses)


def _validation_loss(present: RunGeneration, choice: Choice, new: RunGeneration, eval_set: EvalSet) -> Contest | None:
    """A refresh changes the loss so little that the noise of single lines would decide, so passages are scored."""
    settings = new.record.settings
    count = settings.eval.holes or HOLES
    passages = eval_set.validation_passages(count)
    if not passages:
        return None

    def loss(title: str, generation: RunGeneration, model: ModelName) -> float:
        completer = LocalSystems.of(generation, settings.runtime).completer(model, eval_set.codebase)
        return _mean_loss(title, completer, passages)

    return Contest(
        tuned=loss("Validating the new generation", new, "tuned"),
        rival=loss("Validating what is served", present, "tuned" if choice.system == "tuned" else "base"),
    )


def _mean_loss(title: str, completer: Completer, passages: list[Hole]) -> float:
    """Return the loss in nats a token."""
    loss = 0.0
    tokens = 0
    with bar(title, len(passages)) as advance:
        for number, passage in enumerate(passages, 1):
            loss += completer.engine.nll(completer.prompt(passage), passage.middle)
            tokens += len(completer.engine.tokenizer.encode(passage.middle))
            advance(number, "")
    return loss / tokens


def _moved_by_use(run: Run, before: Choice, calibrated: ServingOptions) -> ServingOptions:
    """The threshold goes on from the served one, by what editors have accepted of it."""
    served = threshold_of(before.options)
    moved = threshold_from_use(UsageLog.of(run).read(), before.generation, served)
    if before.options.threshold is None and moved == served:
        return calibrated
    return calibrated.model_copy(update={"threshold": moved})
