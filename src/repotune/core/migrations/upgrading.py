"""Rewriting a run folder of version 1 in today's form.

The new form is built beside the old one from hard links, so it takes little time and space. Replacing `run.json` is
the one step that makes it count. A kill before that leaves a whole old run, and one after it a whole new run with some
files left to remove. Either way the next upgrade finishes the work.
"""

from contextlib import suppress
from pathlib import Path

from repotune.core import storage
from repotune.core.migrations import to_version_2
from repotune.core.migrations.formats import ASSESSMENT, CORPUS, LAYOUT, REPORT, RUN
from repotune.core.migrations.lookup import upgrade_lookup
from repotune.core.migrations.run_folder import RECORD_FILES, REPLACED, OldGeneration, old_generations, old_record
from repotune.core.progress import log
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.storage import DamagedFile, Json
from repotune.errors import ModelError, StorageError

_UNDER_WAY = ".upgrading"
_LAYOUT_FILE = "repotune_layout.json"
_GENERATION_FILES = (
    "adapter",
    "model",
    "model.gguf",
    "Modelfile",
    "report.json",
    "report.html",
    "corpus.json.gz",
    "lookup.npz",
    "history.json.gz",
    "dataset.json.gz",
)


def needs_upgrade(folder: Path) -> bool:
    return (folder / _UNDER_WAY).exists() or old_record(folder) is not None


def upgrade_run(folder: Path) -> None:
    """Bring a run to today's version, if it is not there. The caller holds the run's lock."""
    if not needs_upgrade(folder):
        return
    with storage.writing(folder):
        _undo_unfinished_replacement(folder)
        if generations := old_generations(folder):
            log.info("Upgrading %s to this version of repotune.", folder)
            (folder / _UNDER_WAY).touch()
            for generation in generations:
                _write_generation(generation, folder / "generations")
            RUN.write(folder / "run.json", generations[0].record)
        _remove_leftovers(folder)
        (folder / _UNDER_WAY).unlink()


def layout_kept_by_run(model: Path) -> Json | None:
    """Return the layout of a run's `model` folder from `run.json`, where the first release alone kept it."""
    model = model.resolve()
    if model.name != "model":
        return None
    try:
        old = old_record(model.parent)
    except StorageError:  # other programs write a `run.json` too
        return None
    return to_version_2.layout(old["plan"]["layout"]) if old and old["plan"] else None


def _undo_unfinished_replacement(folder: Path) -> None:
    """`fit --fresh` moved the files aside one by one, and wrote their record last."""
    aside = folder / REPLACED
    if aside.is_dir() and not (aside / "run.json").exists():
        for entry in aside.iterdir():
            if not (folder / entry.name).exists():
                storage.rename(entry, folder / entry.name)


def _write_generation(old: OldGeneration, generations: Path) -> None:
    target = generations / (str(old.record["number"]) if old.assessment else "pending")
    target.mkdir(parents=True, exist_ok=True)
    if old.folder != target:
        for name in _GENERATION_FILES:
            if (old.folder / name).exists():
                with storage.atomic(target / name) as scratch:
                    storage.link(old.folder / name, scratch)
    _upgrade_files(target, old.record)
    if old.assessment:
        _correct_report(target / "report.json", old.assessment)
        ASSESSMENT.write(target / "assessment.json", old.assessment)
    if old.rolled_back:
        (target / "rolled-back").touch()
    for name in ("generation.json", ".generation.json.spare"):
        RUN.write(target / name, old.record)


def _upgrade_files(generation: Path, record: Json) -> None:
    """A damaged file stays as it is, for `fit` to name and make again."""
    for name, stored_format in (("corpus.json.gz", CORPUS), ("report.json", REPORT)):
        if (generation / name).is_file():
            with suppress(DamagedFile, KeyError, TypeError):
                stored_format.write(generation / name, stored_format.read(generation / name))
    if (generation / "model").is_dir():
        LAYOUT.write(generation / "model" / _LAYOUT_FILE, {"layout": record["plan"]["layout"]})
        with suppress(ModelError):
            upgrade_lookup(generation / "lookup.npz", Tokenizer.load(generation / "model"))


def _correct_report(file: Path, assessment: Json) -> None:
    """Version 1 served a tuned model that scored below the base, unless the verdict was `worse`."""
    test = assessment["exact_match"]
    if assessment["scored_with"] is None or test is None or not file.is_file():
        return
    report = REPORT.read(file)
    if test["tuned"] < test["rival"]:
        report["serves"] = "base_retrieval"
        report["export"]["recommended"] = False
    if not report["export"]["recommended"]:  # its command names a path that will hold the base
        report["export"]["command"] = None
    REPORT.write(file, report)


def _remove_leftovers(folder: Path) -> None:
    """The files at the top of a run that has a model stay, until the served ones are published over them."""
    kept = ["final", "draft", "triples"]
    if not (folder / "generations" / "pending").exists():  # no newer fit has a claim on that folder
        kept.append("checkpoints")
    for name in kept:
        if (folder / REPLACED / name).exists() and not (folder / name).exists():
            storage.rename(folder / REPLACED / name, folder / name)
    storage.remove(folder / REPLACED)
    storage.remove(folder / ".run.json.spare")
    numbered = [entry for entry in folder.glob("generations/*") if entry.name.isdecimal()]
    for generation in numbered:
        if (generation / "generation.json").exists():
            for name in (*RECORD_FILES, "checkpoints"):
                storage.remove(generation / name)
        elif not (generation / "model.gguf").exists():  # a refresh that was killed before its export
            storage.remove(generation)
    if not numbered:
        for name in _GENERATION_FILES:
            storage.remove(folder / name)
