"""`export`: a GGUF file and a Modelfile of what a run serves, of one of its generations, or of any model."""

from dataclasses import dataclass
from pathlib import Path

from repotune.core.config.sections import Quantization
from repotune.core.engine.assembly import untuned_layout
from repotune.core.model.folders import locate
from repotune.core.model.loading import load_model
from repotune.core.progress import log
from repotune.core.runs.damage import needs_making
from repotune.core.runs.generation import GGUF, MODELFILE
from repotune.core.runs.layouts import trained_layout
from repotune.core.runs.naming import RunName, parse_run_name
from repotune.core.runs.opening import Serving
from repotune.core.runs.run import claimed
from repotune.errors import ExportError
from repotune.export.building import build_model_folder, repair, rewrite_export
from repotune.export.gguf_file import check_quantization
from repotune.export.settling import settle
from repotune.export.writing import Exportable


@dataclass(frozen=True)
class Exported:
    gguf: Path
    modelfile: Path
    command: str
    """The command that runs the file in llama-server."""


def export(name: str, quantization: Quantization | None, out: Path | None) -> Exported:
    """A run's files go into its own folder unless `out` says otherwise. Any other model needs `out`."""
    if run_name := parse_run_name(name):
        return _export_run(run_name, quantization, out)
    folder = locate(name)
    if out is None:
        raise ExportError(f"{name} is not a run folder, so say with --out which folder to write to.")
    _check_free(out)
    layout = trained_layout(folder) or untuned_layout(load_model(folder, "cpu"), name, "cpu")
    model = Exportable(folder, name, layout)
    model.write(out, quantization or "Q8_0")
    return _exported(model, out)


def _export_run(name: RunName, quantization: Quantization | None, out: Path | None) -> Exported:
    with claimed(name.folder) as run:
        serving = Serving.of(name)
        generation = serving.generation
        quantization = quantization or generation.asked_quantization
        check_quantization(quantization)
        folder = generation.folder if name.generation else run.folder
        elsewhere = out if out and out.resolve() != folder.resolve() else None
        if elsewhere:
            _check_free(elsewhere)
            repair(generation)
        else:
            build_model_folder(generation)
            needs_making(generation.gguf)  # this names a damaged file, which is written anew in any case
        if serving.choice.export == "tuned":
            model = Exportable.tuned(generation)
        else:
            model = Exportable.base(generation)
            log.warning("%s For the tuned weights, export %s.", serving.choice.reason, generation.numbered_folder)

        if elsewhere:
            model.write(elsewhere, quantization)
            folder = elsewhere
        else:
            is_scored = generation.record.exported == quantization
            rewrite_export(generation, quantization)
            if not is_scored and not generation.is_unmeasured and generation.corpus.exists():
                log.info("The report does not cover this file yet. `repotune eval %s` scores it.", folder)
        if run.numbers:
            settle(run)
        return _exported(model, folder)


def _exported(model: Exportable, folder: Path) -> Exported:
    return Exported(folder / GGUF, folder / MODELFILE, model.command(folder))


def _check_free(folder: Path) -> None:
    for name in ("run.json", GGUF, MODELFILE):
        if (folder / name).exists():
            raise ExportError(f"{folder} holds a {name} already. Remove it, or give --out another folder.")
