"""`eval`: which files a model is scored on, and whether the scores replace those of its run."""

from collections.abc import Sequence
from pathlib import Path

from repotune.app.training.scoring import assessment_from, conclude, draw_eval_set, read_report, score, store_scores
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Corpus
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import scan
from repotune.core.model.folders import locate
from repotune.core.progress import log
from repotune.core.runs.changes import changed_files
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.learned import without_learned_by, without_lines_learned_by
from repotune.core.runs.naming import parse_run_name
from repotune.core.runs.run import Run, claimed
from repotune.core.runs.snapshot import corpus_fingerprint, load_corpus
from repotune.errors import CorpusError, StorageError
from repotune.evaluate.assessing import with_choice
from repotune.evaluate.completion import CompletionScorer
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.pacing import within_time
from repotune.evaluate.report import Report, RunReport
from repotune.evaluate.systems import LocalSystems
from repotune.export.building import repair
from repotune.export.settling import settle


def evaluate(name: str, paths: Sequence[Path], settings: Settings, since: str | None = None) -> Report:
    """Score a run, or any model, on what `paths` hold out, or on the lines that are newer than `since`."""
    run_name = parse_run_name(name)
    if run_name is None:
        return _evaluate_model(name, paths, settings, since)
    with claimed(run_name.folder) as run:
        generation = run_name.generation_in(run)
        if generation.is_pending:
            raise StorageError(f"{run.folder} is not finished. Run the same `repotune fit` again first.")
        return _evaluate_generation(run, generation, paths, settings, since)


def fresh_eval_set(paths: Sequence[Path], settings: Settings, since: str, model: str | None = None) -> EvalSet:
    """Replay the lines that are newer than `since`, and that `model` has not learned."""
    today = scan(paths, settings.corpus.model_copy(update={"until": None}), since)
    return draw_eval_set(without_lines_learned_by(model, today) if model else today, settings)


def _evaluate_model(name: str, paths: Sequence[Path], settings: Settings, since: str | None) -> Report:
    if not paths:
        raise CorpusError(f"{name} is not a run folder, so name the repository to score it on.")
    folder = locate(name)
    if since:
        eval_set = fresh_eval_set(paths, settings, since, name)
    else:
        corpus = without_learned_by(name, scan(paths, settings.corpus), Languages(settings.corpus.languages))
        eval_set = draw_eval_set(corpus, settings)
    systems = LocalSystems(folder, name, settings.runtime, prompt=settings.prompt)
    eval_set = within_time(eval_set, systems, settings.eval.minutes * 60, hurried=False)
    return CompletionScorer(systems, eval_set).add_to(Report())


def _evaluate_generation(
    run: Run, generation: RunGeneration, paths: Sequence[Path], settings: Settings, since: str | None
) -> RunReport:
    """Only scores on the generation's own test lines are stored, and so can change what the run serves."""
    learned = _learned(generation)
    repair(generation)

    if since:
        sources = paths or [Path(source) for source in generation.record.sources]
        eval_set: EvalSet | None = fresh_eval_set(sources, settings, since, str(generation.model))
        is_own = False
    else:
        corpus = _corpus_to_score(generation, learned, paths, settings)
        is_own = corpus is learned
        eval_set = draw_eval_set(corpus, settings) if corpus.documents else None
    report = score(generation, LocalSystems.of(generation, settings.runtime), eval_set, settings)

    earlier = generation.assessment
    if is_own and earlier and earlier.scored_with and report.systems["tuned"].n < earlier.lines:
        log.info("The run's own report rests on more holes, so it stays as it is.")
    elif is_own:
        store_scores(generation, report, assessment_from(report, generation, settings))
        return read_report(conclude(run, generation))
    return with_choice(report, settle(run), generation)


def _corpus_to_score(generation: RunGeneration, learned: Corpus, paths: Sequence[Path], settings: Settings) -> Corpus:
    """Return `learned` itself for the generation's own files. Of other files, those that it learned are left out."""
    record = generation.record
    if generation.is_unmeasured and {str(path.resolve()) for path in paths} <= set(record.sources):
        raise CorpusError(
            f"{generation.run_folder} has learned all of its files, so none is left to score it on. Use --since for "
            "code that was written later, or name another repository."
        )
    same_rules = settings.corpus == record.settings.corpus
    if not paths:
        if same_rules or not learned.part("train"):
            return learned
        paths = [Path(source) for source in record.sources]
    corpus = scan(paths, settings.corpus)
    same_bytes = same_rules and changed_files(learned, corpus) == []  # other rules may read and split them now
    if same_bytes or corpus_fingerprint(corpus) == record.fingerprints["corpus"]:
        return learned
    log.info("These are not the files that the run was made from, so its own report stays as it is.")
    return without_learned_by(str(generation.model), corpus, Languages(settings.corpus.languages))


def _learned(generation: RunGeneration) -> Corpus:
    if not generation.corpus.exists():
        raise StorageError(
            f"{generation.corpus} is missing, and without it nothing tells the code that the run learned from held-out "
            "code. The `repotune fit` that made the run writes it again."
        )
    return load_corpus(generation.corpus)
