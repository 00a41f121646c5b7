"""The scoring stage: every scorer adds its section to the report, which is then stored with the run."""

from repotune.app import wiring
from repotune.core import storage
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Corpus
from repotune.core.corpus.languages import Languages
from repotune.core.runs.run import Run
from repotune.evaluate.eval_set import EvalSet, holes_for
from repotune.evaluate.page import render_page
from repotune.evaluate.report import FORMAT, RunReport
from repotune.evaluate.systems import Systems


def open_eval_set(corpus: Corpus, settings: Settings, fresh: dict[str, set[int]] | None = None) -> EvalSet:
    count = settings.eval.holes or holes_for(settings.train.minutes)
    return EvalSet(corpus, Languages(settings.corpus.languages), count, settings.seed, settings.eval.minutes, fresh)


def score_run(run: Run, systems: Systems, eval_set: EvalSet | None, settings: Settings) -> RunReport:
    report = RunReport.blank(run, systems.precision)
    for scorer in wiring.scorers(run, systems, eval_set, settings):
        report = scorer.add_to(report)
    return report.with_caveats(*systems.caveats)


def publish(run: Run, report: RunReport, settings: Settings) -> None:
    storage.write_record(run.folder / "report.json", *FORMAT, report.to_json())
    storage.write_text(run.folder / "report.html", render_page(report))
    run.update(
        serves=report.serves,
        holes=report.systems["tuned"].n,
        evaluated=scoring_key(run, settings),
        threshold=report.typing.threshold,
        cuts_lines=report.typing.lines > 0,
        blend=report.systems[report.serves].blend,
        edit_threshold=report.edits.threshold if report.edits else None,
    )


def scoring_key(run: Run, settings: Settings) -> str:
    """A fingerprint of all that a finished run's report depends on."""
    parts = [settings.eval.model_dump(), settings.dtype, settings.seed, run.record.exported]
    return storage.fingerprint([*parts, run.record.left_remote] if run.record.left_remote else parts)
