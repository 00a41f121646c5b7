"""`fit`: the stages in order. Each is skipped if the run folder shows that it is done."""

import gc
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from repotune import storage
from repotune.config.settings import Settings
from repotune.corpus.document import Corpus
from repotune.corpus.scan import scan
from repotune.errors import StorageError
from repotune.evaluate.report import FORMAT, Report
from repotune.evaluate.scoring import answer_holes
from repotune.model.device import choose_device
from repotune.model.gguf_file import check_quantization
from repotune.model.loading import load_model
from repotune.pipeline.exporting import export_run, merge_run
from repotune.pipeline.judging import Exam, exam_key, judge, publish
from repotune.pipeline.run import check_usable, claimed
from repotune.pipeline.start import find_base, open_run
from repotune.pipeline.systems import make_completer
from repotune.pipeline.tune import tune
from repotune.progress import log
from repotune.prompt.layout import Layout

_LEAD_TRIAL_HOLES = 24


@dataclass(frozen=True)
class Fitted:
    folder: Path
    verdict: str
    """`better`, `inconclusive` or `worse`."""
    summary: str
    report: Report
    """What `report.json` holds."""


def fit(paths: Sequence[Path], settings: Settings, fresh: bool = False) -> Fitted:
    choose_device(settings.device)
    check_quantization(settings.export.quantization)
    corpus = scan(paths, settings.corpus)
    folder = settings.out or Path("runs", "+".join(path.resolve().name for path in paths))
    check_usable(folder)
    log.info("%s", _describe(corpus))
    exam = Exam(corpus, settings)  # the holes are fixed before any tuning
    base = find_base(settings)
    if base[1].resolve().is_relative_to(folder.resolve()):
        raise StorageError(f"The base lies in {folder}, which this run would replace. Give --out another folder.")
    with claimed(folder):
        run = open_run(folder, paths, settings, corpus, base, fresh)
        if run.record.training is None or not run.adapter.is_dir():
            tune(run, corpus, base[1], lambda layout: _better_lead(base[1], layout, exam))
            gc.collect()
        merge_run(run)
        export_run(run)
        if run.record.evaluated == exam_key(run, settings) and (folder / "report.json").is_file():
            log.info("%s is finished already.", folder)
        else:
            publish(run, judge(run, exam), settings)
        report = storage.read_record(folder / "report.json", *FORMAT)
    return Fitted(folder, report["verdict"], report["summary"], report)


def _better_lead(base: Path, layout: Layout, exam: Exam) -> Layout:
    """For a base with FIM training: the current line as the lead, or none if validation prefers that."""
    model = load_model(base, choose_device(exam.settings.device), exam.settings.dtype)
    clusters = exam.draw("validation", _LEAD_TRIAL_HOLES)

    def surprise(layout: Layout) -> float:
        answers = answer_holes("the lead", make_completer(model, layout), clusters, exam.languages)
        return sum(answer.surprise for cluster in answers for answer in cluster)

    # The lead makes typing much faster, so it has to lose clearly.
    bare = replace(layout, lead_lines=0)
    return bare if surprise(bare) < 0.97 * surprise(layout) else layout


def _describe(corpus: Corpus) -> str:
    counts = [len(corpus.part(split)) for split in ("train", "validation", "test")]
    sides = "each split within itself" if corpus.split_within_files else "{} train, {} validation, {} test"
    return (
        f"Read {len(corpus.documents)} files ({sides.format(*counts)}); {len(corpus.skipped)} skipped, "
        f"{len(corpus.redactions)} secrets masked."
    )
