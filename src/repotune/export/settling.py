"""Bringing a run in line with the decision: its pointer, the base's files if they are needed, and the fixed paths.

Every command that changes a run ends here, so they cannot disagree on what is served.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from repotune.core import storage
from repotune.core.model.folders import weight_files
from repotune.core.progress import log
from repotune.core.runs.bases import base_of
from repotune.core.runs.damage import damage_in_model, say_remade
from repotune.core.runs.decision import Choice, decide
from repotune.core.runs.digests import record_digests
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.publishing import Sources, publish, sources_of
from repotune.core.runs.run import DRAFT, TRIPLES, Pointer, Run, claimed
from repotune.errors import ExportError, ModelError, StorageError
from repotune.export.gguf_file import why_no_gguf
from repotune.export.writing import Exportable

_DESCRIBING_FILES = ("*.json", "*.jinja", "tokenizer.model")


def settle(run: Run) -> Choice:
    """Decide what a claimed run serves, and publish that. After a kill, calling this again finishes the work."""
    pointer = run.pointer
    choice = decide(run.candidates)
    if pointer.choice != choice:  # servers follow the pointer, and need not wait for the files
        pointer.choice = choice
        run.point(pointer)

    generation = run.generation(choice.generation)
    try:
        _make_base_files(generation, choice)
    except (ModelError, ExportError) as error:
        log.warning("%s lacks the base's files until `repotune export` can write them. %s", run.folder, error)
    finally:  # even if the disk is too full for the base's files, those that lost must go
        publish(run.folder, sources_of(generation, choice), _published_sources(run, pointer))
    if pointer.published != choice:
        pointer.published = choice
        run.point(pointer)

    _remove_replaced(run)
    _settle_final(run)
    return choice


def catch_up(folder: Path) -> None:
    """Upgrade and settle a run that is only being read. If that cannot be done in full, the run works as it is."""
    with suppress(StorageError, OSError), claimed(folder) as run:
        if not run.numbers:
            return
        choice = decide(run.candidates)
        try:
            _make_base_files(run.generation(choice.generation), choice)
        except (ModelError, ExportError) as error:
            log.warning(
                "%s still holds files that lost to the base, since the base's cannot be made. %s", folder, error
            )
        else:
            settle(run)


def _published_sources(run: Run, pointer: Pointer) -> Sources:
    published = pointer.published
    if published is None or published.generation not in run.numbers:
        return {}
    try:
        return sources_of(run.generation(published.generation), published)
    except StorageError:  # `fit --fresh` replaces even a generation that cannot be read
        return {}


def _make_base_files(generation: RunGeneration, choice: Choice) -> None:
    if choice.export == "tuned" or generation.record.left_remote:
        return
    model = generation.base_files / "model"
    if choice.system != "tuned":
        if damaged := damage_in_model(model):
            if damaged.exists():
                say_remade(damaged)
            _copy_model(base_of(generation), model)
        record_digests(weight_files(model))
    base = Exportable.base(generation)
    if why_no_gguf(base.model) is None:
        base.write_missing(generation.base_files, generation.quantization)


def _copy_model(source: Path, target: Path) -> None:
    """The files are copied, since with links an edit in the run would change the user's base."""
    described = [file for pattern in _DESCRIBING_FILES for file in source.glob(pattern)]
    with storage.atomic(target) as scratch:
        scratch.mkdir()
        for file in (*described, *weight_files(source)):
            shutil.copyfile(file, scratch / file.name)


def _remove_replaced(run: Run) -> None:
    """Remove what `fit --fresh` has replaced. The generations go last, since they show that there is work to do."""
    lineage = {generation.record.number for generation in run.lineage}
    if lineage == set(run.numbers):
        return
    with storage.writing(run.folder):
        for folder in (run.final, run.folder / TRIPLES, run.folder / DRAFT):
            storage.remove(folder)
    run.keep_only(lineage)


def _settle_final(run: Run) -> None:
    """A final run has no test files left, so it stands and falls with the fit that it goes on from."""
    measured = run.lineage[0]
    if not Run.is_ours(run.final) or measured.assessment is None:
        return
    try:
        with claimed(run.final) as final:
            if final.numbers and final.lineage[0].is_unmeasured:
                final.lineage[0].assess(measured.assessment.handed_on())
                settle(final)
    except StorageError as error:
        log.warning("%s is not brought in line with this run. %s", run.final, error)
