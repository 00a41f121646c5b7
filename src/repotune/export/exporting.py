"""The export stage: the merged model, the lookup index, the GGUF file and its Modelfile."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import torch

from repotune.core import storage
from repotune.core.config.sections import Precision, Quantization
from repotune.core.engine.assembly import untuned_layout
from repotune.core.model.config import parse_config
from repotune.core.model.folders import locate, read_hf_config
from repotune.core.model.loading import Model, build_model, load_model
from repotune.core.model.pretrained import prepare_base
from repotune.core.progress import log
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.stored import save_index
from repotune.core.prompt.families import MarkerKind
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.bases import base_of
from repotune.core.runs.damage import damage_in_adapter, damage_in_model, is_whole, needs_making, say_remade
from repotune.core.runs.generations import current
from repotune.core.runs.layouts import LAYOUT_FILE, save_layout, trained_layout
from repotune.core.runs.run import Run, claimed
from repotune.core.runs.snapshot import load_corpus
from repotune.errors import ExportError, StorageError
from repotune.export.gguf_file import GgufWeights, check_quantization, why_no_gguf, write_gguf
from repotune.export.launch import llama_server_command, modelfile
from repotune.export.merge import merge, merging_dtype


@dataclass(frozen=True)
class Exported:
    gguf: Path
    modelfile: Path
    command: str
    """Runs the file in llama-server."""


def export(name: str, quantization: Quantization | None, out: Path | None) -> Exported:
    """A run's files go into its own folder unless `out` says otherwise. Any other model needs `out`."""
    if Run.exists(Path(name)):
        with claimed(Path(name)):
            run = Run.open(current(name))
            quantization = quantization or run.quantization
            check_quantization(quantization)
            merge_run(run)
            if out and out.resolve() != run.folder.resolve():
                _check_free(out)
                return _write(run.model, out, quantization, run.plan.layout, run.name)
            exported = _write(run.model, run.folder, quantization, run.plan.layout, run.name)
            if run.record.exported != quantization and not run.record.unmeasured and run.corpus.exists():
                log.info("The report does not cover this file yet. `repotune eval %s` scores it.", name)
            elif _is_not_recommended(run):
                log.warning("The run's report advises `repotune serve`, and not model.gguf. Its summary says why.")
            run.update(exported=quantization, gguf_missing=None)
            return exported
    folder = locate(name)
    if out is None:
        raise ExportError(f"{name} is not a run folder, so say with --out which folder to write to.")
    _check_free(out)
    cpu = torch.device("cpu")
    layout = trained_layout(folder) or untuned_layout(load_model(folder, cpu), name, cpu)
    return _write(folder, out, quantization or "Q8_0", layout, name)


def _is_not_recommended(run: Run) -> bool:
    report = run.folder / "report.json"
    return is_whole(report) and json.loads(report.read_bytes()).get("export", {}).get("recommended") is False


def merge_run(run: Run) -> None:
    """Make the merged model if it is missing or damaged, and the lookup index."""
    run.check_local()
    if not run.model.is_dir():
        _merge(run, run.model)
    elif damaged := damage_in_model(run.model):
        say_remade(damaged)
        again = run.folder / ".model.again"
        _merge(run, again)
        for file in again.iterdir():  # one by one, so that what the user has edited or added stays
            if not is_whole(run.model / file.name):
                storage.rename(file, run.model / file.name)
        storage.remove(again)
    if not (run.model / LAYOUT_FILE).exists():
        save_layout(run.plan.layout, run.model)
    if is_whole(run.corpus):
        if run.lookup.exists() and not is_whole(run.lookup):
            say_remade(run.lookup)
        tokenizer = Tokenizer.load(run.model)
        save_index(RepoIndex.of(load_corpus(run.corpus).documents, tokenizer), tokenizer, run.lookup)
    else:
        log.warning(
            "%s is %s, so lookup.npz is not made again, and the export is not measured on the run's held-out code.",
            run.corpus,
            "damaged" if run.corpus.exists() else "missing",
        )


def _merge(run: Run, target: Path) -> None:
    best_step = run.training.best_step
    if damaged := damage_in_adapter(run.adapter):
        raise StorageError(
            f"{damaged} is damaged or missing, and the model is made from it. Run the same `repotune fit` again, which "
            "makes it from the checkpoints."
        )
    log.info("Merging the checkpoint of step %d into the base.", best_step)
    base, plan = base_of(run), run.plan
    kinds = MarkerKind.FIM if plan.layout.family else MarkerKind.NONE
    if run.learned_edits:
        kinds |= MarkerKind.EDIT
    ready = prepare_base(base, merging_dtype(base), run.record.base, plan.taught, kinds)
    merge(ready, run.adapter, target, plan.layout)


def export_run(run: Run) -> None:
    """As part of `fit`, which finishes even if GGUF cannot hold the model. A file that is whole stays."""
    quantization = cast(Quantization, run.record.exported or run.quantization)
    if reason := why_no_gguf(run.model):
        run.update(gguf_missing=reason)
    elif run.record.exported is None or needs_making(run.gguf):
        _write(run.model, run.folder, quantization, run.plan.layout, run.name)
        run.update(exported=quantization)
    elif needs_making(run.folder / "Modelfile"):
        builder = PromptBuilder(Tokenizer.load(run.model), run.plan.layout)
        storage.write_text(run.folder / "Modelfile", modelfile(run.gguf, builder))


def _check_free(folder: Path) -> None:
    for name in ("run.json", "model.gguf", "Modelfile"):
        if (folder / name).exists():
            raise ExportError(f"{folder} holds a {name} already. Remove it, or give --out another folder.")


def _write(model: Path, folder: Path, quantization: Quantization, layout: Layout, name: str) -> Exported:
    gguf, builder = folder / "model.gguf", PromptBuilder(Tokenizer.load(model), layout)
    log.info("Writing %s (%s).", gguf, quantization)
    write_gguf(model, gguf, quantization, builder.markers, name, layout)
    storage.write_text(folder / "Modelfile", modelfile(gguf, builder))
    return Exported(gguf, folder / "Modelfile", llama_server_command(gguf, layout))


def load_exported(run: Run, device: torch.device, precision: Precision) -> Model:
    """The weights as the GGUF file holds them."""
    config = parse_config(read_hf_config(run.model))
    if config is None:
        raise ExportError(f"{run.gguf} is not from {run.model}, which GGUF cannot hold. Remove the file.")
    return build_model(config, GgufWeights(run.gguf, config), Tokenizer.load(run.model), device, precision, run.gguf)
