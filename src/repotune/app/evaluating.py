"""`eval`: which files a model is scored on, and whether that replaces its report."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from repotune.app.scoring import open_eval_set, publish, score_run
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Corpus
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import scan
from repotune.core.model.folders import locate
from repotune.core.progress import log
from repotune.core.runs.changes import changed_files
from repotune.core.runs.generations import current
from repotune.core.runs.learned import without_learned, without_learned_by
from repotune.core.runs.run import Run, claimed
from repotune.core.runs.snapshot import corpus_fingerprint, load_corpus
from repotune.errors import CorpusError, StorageError
from repotune.evaluate.completion import CompletionScorer
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.fresh import fresh_lines
from repotune.evaluate.report import Report
from repotune.evaluate.systems import LocalSystems
from repotune.export.exporting import export_run, merge_run


def evaluate(name: str, paths: Sequence[Path], settings: Settings, since: str | None = None) -> Report:
    """Score a run, or any model, on the test files of `paths`, or on the lines that are newer than `since`.

    Only a run's own test files update its report.
    """
    languages = Languages(settings.corpus.languages)
    if not Run.exists(Path(name)):
        if not paths:
            raise CorpusError(f"{name} is not a run folder, so name the repository to score it on.")
        if since:
            eval_set = fresh_eval_set(paths, settings, since)
        else:
            eval_set = open_eval_set(without_learned_by(name, scan(paths, settings.corpus), languages), settings)
        systems = LocalSystems(locate(name), name, settings.runtime, prompt=settings.prompt)
        return CompletionScorer(systems, eval_set).add_to(Report())
    with claimed(Path(name)):
        run = Run.open(current(name))
        learned = _learned(run)
        merge_run(run)
        if run.has_gguf:
            export_run(run)
        score = partial(score_run, run, LocalSystems.of(run, settings.runtime), settings=settings)
        if since:
            return score(fresh_eval_set(paths or [*map(Path, run.record.sources)], settings, since, learned))
        if run.record.unmeasured and {str(path.resolve()) for path in paths} <= set(run.record.sources):
            raise CorpusError(
                f"{name} has learned all of its files, so none is left to score it on. Use --since for code that was "
                "written later, or name another repository."
            )
        if not (learned.documents or paths):
            return score(None)
        if not paths and settings.corpus != run.record.settings.corpus and learned.part("train"):
            paths = list(map(Path, run.record.sources))
        corpus = scan(paths, settings.corpus) if paths else learned
        same_choice = settings.corpus == run.record.settings.corpus
        if paths and same_choice and not changed_files(run, learned, corpus, paths):
            corpus = learned  # the same files, though other rules may read and split them now
        if corpus_fingerprint(corpus) != run.record.fingerprints["corpus"]:
            log.info("These are not the files that the run was made from, so its own report stays as it is.")
            unseen = without_learned_by(run.record.base, without_learned(corpus, learned, languages), languages)
            return score(open_eval_set(unseen, settings))
        report = score(open_eval_set(corpus, settings))
        if report.systems["tuned"].n < run.record.holes:
            log.info("The run's own report rests on more holes, so it stays as it is.")
        else:
            publish(run, report, settings)
        return report


def _learned(run: Run) -> Corpus:
    if not run.corpus.exists():
        raise StorageError(
            f"{run.corpus} is missing, and without it nothing tells the code that the run learned from held-out code. "
            "The `repotune fit` that made the run writes it again."
        )
    return load_corpus(run.corpus)


def fresh_eval_set(paths: Sequence[Path], settings: Settings, since: str, learned: Corpus | None = None) -> EvalSet:
    today = scan(paths, settings.corpus.model_copy(update={"until": None}))
    then = scan(paths, settings.corpus.model_copy(update={"until": since, "validation": (), "test": ()}))
    earlier = [then.documents, *([learned.part("train")] if learned else [])]
    return open_eval_set(today, settings, fresh_lines(today.documents, *earlier))
