"""A generation's files that follow from its adapter: the merged model, the index and the GGUF file."""

from contextlib import suppress
from pathlib import Path

import torch

from repotune.core import storage
from repotune.core.config.sections import Precision, Quantization
from repotune.core.model.config import parse_config
from repotune.core.model.folders import read_hf_config, weight_files
from repotune.core.model.loading import Model, build_model
from repotune.core.model.pretrained import prepare_base
from repotune.core.model.tensors import Converted, as_array
from repotune.core.progress import log
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.stored import save_index
from repotune.core.prompt.families import MarkerKind
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.adapters import keep_adapter_whole
from repotune.core.runs.bases import base_of
from repotune.core.runs.damage import damage_in_adapter, damage_in_model, is_whole, needs_making, say_remade
from repotune.core.runs.digests import DIGESTS_FILE, WEIGHT_SUFFIXES, record_digests
from repotune.core.runs.generation import GGUF, RunGeneration
from repotune.core.runs.layouts import LAYOUT_FILE
from repotune.core.runs.learned import marks_behind
from repotune.core.runs.learned_marks import LEARNED_FILE, marks_of, save_marks
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.errors import ExportError, ModelError, StorageError
from repotune.export.gguf_file import GgufWeights, why_no_gguf
from repotune.export.merge import merge, merging_dtype
from repotune.export.writing import Exportable


def build_model_folder(generation: RunGeneration) -> None:
    """Make the merged model and the index, if they are missing or damaged."""
    generation.check_local()
    lost = keep_adapter_whole(generation)
    if not generation.model.is_dir():
        _merge(generation, generation.model)
    elif damaged := _damage_in(generation.model):
        say_remade(damaged)
        _repair_model(generation)
    elif lost:
        log.warning("%s is damaged or missing. The same `repotune fit` makes it again from its checkpoints.", lost)
    record_digests(weight_files(generation.model))

    if not is_whole(generation.corpus):
        log.warning(
            "%s is %s, so lookup.npz is not made again, and the export is not measured on the run's held-out code.",
            generation.corpus,
            "damaged" if generation.corpus.exists() else "missing",
        )
        return
    if needs_making(generation.model / LEARNED_FILE):
        _mark_learned(generation)
    if needs_making(generation.lookup):
        tokenizer = Tokenizer.load(generation.model)
        save_index(RepoIndex.of(load_corpus(generation.corpus).documents, tokenizer), tokenizer, generation.lookup)


def build_export(generation: RunGeneration) -> None:
    """Make the GGUF file if it is missing or damaged. If GGUF cannot hold the model, only note why."""
    if reason := why_no_gguf(generation.model):
        generation.update(gguf_missing=reason)
    elif generation.record.exported is None:
        rewrite_export(generation, generation.quantization)
    else:
        Exportable.tuned(generation).write_missing(generation.folder, generation.quantization)


def repair(generation: RunGeneration) -> None:
    """Check a finished generation's weights, and make again whichever are damaged."""
    build_model_folder(generation)
    if generation.record.exported:
        build_export(generation)


def rewrite_export(generation: RunGeneration, quantization: Quantization) -> None:
    Exportable.tuned(generation).write(generation.folder, quantization)
    record_digests([generation.gguf])
    storage.remove(generation.base_files / GGUF)  # it has the earlier quantisation
    generation.update(exported=quantization, gguf_missing=None)


def load_exported(generation: RunGeneration, device: torch.device, precision: Precision) -> Model:
    """Load the weights as the GGUF file holds them."""
    config = parse_config(read_hf_config(generation.model))
    if config is None:
        raise ExportError(f"{generation.gguf} is not from {generation.model}, which GGUF cannot hold. Remove the file.")
    weights = GgufWeights(generation.gguf, config)
    return build_model(
        config, Converted(weights, as_array), Tokenizer.load(generation.model), device, precision, generation.gguf
    )


def _mark_learned(generation: RunGeneration) -> None:
    """The weights also hold what the base had learned, and for a refresh what the generations before it had."""
    marks = marks_of(load_corpus(generation.corpus))
    with suppress(ModelError):  # a whole model outlives its base
        marks += marks_behind(base_of(generation))
    if generation.record.kind == "refresh":
        for earlier in Run.open(generation.run_folder).lineage:
            if earlier.record.number < generation.record.number and not earlier.rolled_back:
                marks += marks_behind(earlier.model)
    save_marks(marks, generation.model)


def _damage_in(model: Path) -> Path | None:
    return damage_in_model(model) or (None if (model / LAYOUT_FILE).exists() else model / LAYOUT_FILE)


def _repair_model(generation: RunGeneration) -> None:
    """Replace the damaged files one by one, so that what the user has edited or added stays."""
    merged_again = generation.folder / ".model.again"
    _merge(generation, merged_again)
    for file in merged_again.iterdir():
        target = generation.model / file.name
        if file.name != DIGESTS_FILE and not is_whole(target):
            storage.rename(file, target)
            if target.suffix in WEIGHT_SUFFIXES:  # another machine may round otherwise
                record_digests([target])
    storage.remove(merged_again)


def _merge(generation: RunGeneration, target: Path) -> None:
    best_step = generation.training.best_step
    if damaged := damage_in_adapter(generation.adapter):
        raise StorageError(
            f"{damaged} is damaged or missing, and the model is made from it. Run the same `repotune fit` again, which "
            "makes it from the checkpoints."
        )
    log.info("Merging the checkpoint of step %d into the base.", best_step)
    base = base_of(generation)
    plan = generation.plan
    markers = MarkerKind.FIM if plan.layout.filling().family else MarkerKind.NONE
    if generation.learned_edits:
        markers |= MarkerKind.EDIT
    prepared = prepare_base(base, merging_dtype(base), generation.record.base, plan.taught, markers)
    merge(prepared, generation.adapter, target, plan.layout)
