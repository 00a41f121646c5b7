"""Making the paths at the top of a run, such as `model/` and `model.gguf`, hold what the run serves.

They are hard links, and not symbolic ones, so that a copy of one is whole and Windows needs no privilege.
"""

import shutil
from collections.abc import Mapping
from pathlib import Path

from repotune.core import storage
from repotune.core.progress import log
from repotune.core.runs.damage import is_whole, say_remade
from repotune.core.runs.decision import Choice
from repotune.core.runs.digests import WEIGHT_SUFFIXES, digest_of
from repotune.core.runs.generation import GGUF, MODELFILE, RECORD, RunGeneration

_MODEL_SUFFIXES = {".json", ".safetensors", ".jinja", ".model"}

Sources = Mapping[str, Path]
"""The files of a generation, by the names that they are published under."""


def sources_of(generation: RunGeneration, choice: Choice) -> Sources:
    # Of a model that stays on a service, the adapter is all that there is.
    is_tuned = choice.system == "tuned" or generation.record.left_remote
    weights = generation.folder if is_tuned else generation.base_files
    export = generation.folder if choice.export == "tuned" else generation.base_files
    shared = (generation.report, generation.page, generation.corpus, generation.lookup)
    return {
        "model": weights / "model",
        "adapter": weights / "adapter",
        GGUF: export / GGUF,
        MODELFILE: export / MODELFILE,
        **{file.name: file for file in (*shared, generation.history, generation.tables)},
        "run.json": generation.folder / RECORD,
    }


def publish(run: Path, sources: Sources, earlier: Sources) -> None:
    """Put `sources` in the place of what was published `earlier`, which is empty if that is not known."""
    for name, source in sources.items():
        target = run / name
        with storage.writing(target):
            if source == earlier.get(name):
                _bring_up_to_date(source, target)
            elif name == MODELFILE:
                _switch_modelfile(source, target, earlier.get(name))
            elif source.exists():
                _switch(source, target, earlier.get(name))
            else:
                storage.remove(target)


def _bring_up_to_date(source: Path, target: Path) -> None:
    """Replace what is missing, damaged or older. A target whose source is lost may be the last copy, and stays."""
    if source.is_dir() and target.is_dir():
        for file in source.iterdir():
            _bring_up_to_date(file, target / file.name)
    elif source.exists() and (not target.exists() or _is_outdated(target, source)):
        _switch(source, target, source)


def _is_outdated(target: Path, source: Path) -> bool:
    if target.samefile(source):
        return False
    if target.name == MODELFILE:  # the user may have edited it, and its source never changes
        return not is_whole(target)
    if target.suffix in WEIGHT_SUFFIXES:
        if not is_whole(source):
            return False
        is_older = source.stat().st_mtime_ns > target.stat().st_mtime_ns
        if not is_older and source.stat().st_size == target.stat().st_size and digest_of(source) != digest_of(target):
            say_remade(target)
            return True
    if source.stat().st_mtime_ns > target.stat().st_mtime_ns:
        return True
    return source.stat().st_size != target.stat().st_size and not is_whole(target)


def _switch(source: Path, target: Path, earlier: Path | None) -> None:
    with storage.atomic(target) as scratch:
        if target.name == MODELFILE:  # it is copied, so that an edit does not reach into the generation
            shutil.copyfile(source, scratch)
        else:
            storage.link(source, scratch)
        if source.is_dir():
            for entry in _added_by_the_user(target, earlier):
                if not (scratch / entry.name).exists():
                    storage.link(entry, scratch / entry.name)


def _added_by_the_user(folder: Path, earlier: Path | None) -> list[Path]:
    entries = [entry for entry in folder.glob("*") if entry.exists()]
    if earlier and earlier.is_dir():
        return [entry for entry in entries if not (earlier / entry.name).exists()]
    return [entry for entry in entries if entry.suffix not in _MODEL_SUFFIXES]


def _switch_modelfile(source: Path, target: Path, earlier: Path | None) -> None:
    """An edited Modelfile stays if the new weights are run in the same way, and is set aside if not."""
    written = {file.read_bytes() for file in target.parent.glob(f"generations/**/{MODELFILE}")}
    if is_whole(target) and target.read_bytes() not in written:
        if earlier and earlier.exists() and source.exists() and earlier.read_bytes() == source.read_bytes():
            return
        storage.rename(target, target.with_suffix(".edited"))
        log.warning("%s does not suit what is served now. Yours is kept as Modelfile.edited.", target)
    if source.exists():
        _switch(source, target, earlier)
    else:
        storage.remove(target)
