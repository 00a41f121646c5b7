"""What is settled before the first step: the layout, the rate, and the streams of examples."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Corpus, Split
from repotune.core.corpus.languages import Languages
from repotune.core.engine.assembly import ROOM, make_completer
from repotune.core.model.device import choose_device
from repotune.core.model.loading import load_model
from repotune.core.model.pretrained import PreparedBase, is_untrained
from repotune.core.progress import log
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.chat import ChatFormat, Message
from repotune.core.prompt.context.retrieval import Retriever
from repotune.core.prompt.layout import Layout, choose_layout
from repotune.core.runs.run import Plan
from repotune.core.train.budget import choose_batch_tokens, validation_batches
from repotune.core.train.devices import Devices
from repotune.errors import CorpusError, ModelError
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.scoring import answer_holes
from repotune.features.datasets.stream import RowStream
from repotune.features.datasets.tables import Tables
from repotune.features.edits.history import EditHistory
from repotune.features.edits.prompt import EditBuilder
from repotune.features.edits.stream import EditStream
from repotune.finetune.packing import Pack
from repotune.finetune.stream import CHARACTERS_PER_TOKEN, HoleStream, MixedStream, Stream

_LEAD_TRIAL_HOLES = 24


def longest_example(settings: Settings, context: int, device: torch.device) -> int:
    """In tokens. It is known before the base is loaded, since Unsloth's loader must be told."""
    roomier = settings.prompt.model_copy(update={"order": settings.prompt.order or "suffix_first"})
    layout = choose_layout(roomier, None, False, context, device.type == "cpu")
    usual = layout.context_tokens + ROOM
    return min(context, settings.dataset.max_tokens or usual)


def draft_plan(
    settings: Settings, base: PreparedBase, context: int, dtype: str, devices: Devices, corpus: Corpus | None
) -> Plan:
    """All but the number of steps. `corpus` is given if it is all that there is to learn.

    A base that has nothing to be taught is treated gently.
    """
    size = sum(len(document.text) for document in corpus.part("train")) / CHARACTERS_PER_TOKEN if corpus else math.inf
    weight, on_cpu = settings.train.context_weight, devices.device.type == "cpu"
    gentle = base.native or base.family is None
    return Plan(
        layout=choose_layout(settings.prompt, base.family, base.native, context, on_cpu),
        native=base.native,
        taught=base.taught,
        steps=0,
        batch_tokens=settings.train.batch_tokens or choose_batch_tokens(size, on_cpu, devices.count),
        learning_rate=settings.train.learning_rate or (2e-4 if gentle else 1e-3),
        context_weight=(0.0 if gentle else 1.0) if weight is None else weight,
        dtype=dtype,
    )


def better_lead(base: Path, layout: Layout, eval_set: EvalSet) -> Layout:
    """For a base with FIM training: the current line as the lead, or none if validation prefers that."""
    model = load_model(base, choose_device(eval_set.settings.device), eval_set.settings.dtype)
    clusters = eval_set.draw("validation", _LEAD_TRIAL_HOLES)

    def nll(layout: Layout) -> float:
        answers = answer_holes("the lead", make_completer(model, layout), clusters, eval_set.languages)
        return sum(answer.nll for cluster in answers for answer in cluster)

    # The lead makes typing much faster, so it has to lose clearly.
    bare = replace(layout, lead_lines=0)
    return bare if nll(bare) < 0.97 * nll(layout) else layout


def check_chat_tokens(base: PreparedBase, settings: Settings) -> None:
    """A base model's tokenizer often has a template whose tokens the model has never seen. LoRA cannot mend those."""
    tokenizer, rows = base.tokenizer, base.model.get_input_embeddings().weight
    chat = ChatFormat(tokenizer, settings.dataset.prompt_format)
    used = tokenizer.control_ids & {*chat.prompt([Message("user", "?")], tokenizer.size).ids, *chat.reply("!")}
    untrained = [token for token in sorted(used) if token >= len(rows) or is_untrained(rows, token)]
    if chat.style == "template" and untrained:
        raise ModelError(
            f"The chat template uses {tokenizer.spelling(untrained[0])}, which this base was never trained on. Add "
            "--prompt-format sft, or choose its instruct version as --base."
        )


def open_streams(
    settings: Settings,
    plan: Plan,
    base: PreparedBase,
    corpus: Corpus,
    tables: Tables | None,
    history: EditHistory | None,
    longest: int,
) -> tuple[Stream, Stream]:
    """Training and validation. Both retrieve from the training files alone, so no held-out text is ever learned."""
    languages, layout = Languages(settings.corpus.languages), replace(plan.layout, limit=longest)
    builder = PromptBuilder(base.tokenizer, layout, Retriever(corpus.part("train")))
    as_stream = partial(RowStream, builder=builder, settings=settings, context_weight=plan.context_weight)
    if tables and tables.held_out:
        held_out, count = tables.held_out["validation"], tables.rows and tables.rows - len(tables.held_out_keys)
        return as_stream(partial(tables.training_rows, languages), count), as_stream(lambda _: held_out, len(held_out))
    common = (languages, builder, settings.examples, plan.context_weight, settings.seed)

    def stream_of(side: Split) -> tuple[Stream, int]:
        holes = HoleStream(documents := corpus.part(side), *common)
        if history is None:
            return holes, holes.holes_per_window
        commits = history.of_files(side, {document.path for document in documents})
        how = (EditBuilder(builder), settings.edits.made_up_share, settings.seed, plan.context_weight)
        edits = EditStream(commits, documents, languages, *how)
        return MixedStream(holes, edits, settings.edits.share, 1), holes.holes_per_window

    (windows, holes_per_window), (validation, _) = stream_of("train"), stream_of("validation")
    if tables is None:
        return windows, validation
    rows = as_stream(partial(tables.training_rows, languages), tables.rows)
    return MixedStream(windows, rows, settings.dataset.share, holes_per_window), validation


def validation_packs(held_out: Stream, stream: Stream, plan: Plan) -> list[Pack]:
    most = (held_out.windows_per_pass or 1) * (1 if isinstance(held_out, RowStream) else 2)  # holes are drawn anew
    try:
        return held_out.batch(0, validation_batches(plan.steps) * plan.batch_tokens, most)[0]
    except CorpusError:
        log.warning("The validation data offers no examples, so checkpoints are chosen on training data.")
        return stream.batch(0, plan.batch_tokens)[0]
