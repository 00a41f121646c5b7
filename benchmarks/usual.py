"""The usual recipe, as a peer: one hole in each function, prefix first, through transformers' Trainer and PEFT.

It gets repotune's training files, markers and their start values, the fastest float type, unpadded examples, and a
schedule that ends on the minute.
"""

import math
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import torch

from repotune.core.config.sections import ExampleSettings
from repotune.core.corpus.document import Document, line_start
from repotune.core.corpus.holes import HoleFinder
from repotune.core.corpus.languages import Languages
from repotune.core.model.device import choose_device, choose_dtype, tune_cpu_memory
from repotune.core.model.pretrained import prepare_base
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.formats import PSM
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.window import Window
from repotune.core.runs.bases import base_of
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.snapshot import load_corpus
from repotune.export.merge import merge

_FUNCTION_NODES = ("function_definition", "function_declaration", "method_declaration", "function_item")
_MAX_FUNCTION_CHARACTERS = 2500
_MAX_MIDDLE_CHARACTERS = 330
_EXAMPLES_PER_STEP = 4
_WARMUP_SHARE = 0.05
_LEARNING_RATE = 1e-3
_ENDLESS_STEPS = 10**9


def usual_layout(generation: RunGeneration) -> Layout:
    return replace(
        generation.plan.layout.filling(), format=PSM, lead_lines=0, suffix_tokens=128, retrieved_tokens=0, blend=False
    )


def functions_in(document: Document, languages: Languages) -> Iterator[Document]:
    tree = languages.parse(document.language, document.text)
    source = document.text.encode()
    pending = [tree.root_node] if tree else []
    while pending:
        node = pending.pop()
        if node.type in _FUNCTION_NODES:
            start = len(source[: node.start_byte].decode())
            end = len(source[: node.end_byte].decode())
            if end - start <= _MAX_FUNCTION_CHARACTERS:
                yield Document(document.path, document.language, document.text[line_start(document.text, start) : end])
                continue
        pending += node.named_children


class FunctionExamples(torch.utils.data.IterableDataset):
    """An endless stream of examples, each of which is one function with one hole."""

    def __init__(self, documents: list[Document], builder: PromptBuilder) -> None:
        self._builder = builder
        languages = Languages()
        functions = [function for document in documents for function in functions_in(document, languages)]
        finders = [HoleFinder(function, languages, _MAX_MIDDLE_CHARACTERS, fragment=True) for function in functions]
        self._finders = [finder for finder in finders if finder.has_holes(0, _MAX_FUNCTION_CHARACTERS)]
        if not self._finders:
            raise SystemExit("The usual recipe finds no function here. It knows Python, Go, Rust, C and JavaScript.")

    def __iter__(self) -> Iterator[dict[str, torch.Tensor]]:
        random = Random(0)
        mix = ExampleSettings().mix
        while True:
            for finder in random.sample(self._finders, len(self._finders)):
                if hole := finder.draw(mix, 0, _MAX_FUNCTION_CHARACTERS, random):
                    ids = torch.tensor(self._builder.fim_example(hole, Window(0)).ids)
                    yield {"input_ids": ids, "labels": ids}


def train_as_usual(generation: RunGeneration, minutes: float, target: Path) -> None:
    """Train the generation's base on its training files, and leave the merged model in `target`."""
    from peft import LoraConfig, get_peft_model

    tune_cpu_memory()
    device = choose_device()
    settings = generation.record.settings.train
    base = prepare_base(base_of(generation), choose_dtype(device))
    config = LoraConfig(
        r=settings.rank,
        lora_alpha=settings.alpha,
        target_modules="all-linear",
        task_type="CAUSAL_LM",
        trainable_token_indices=list(base.taught) or None,
    )
    model = get_peft_model(base.model, config)  # float32 adapters, as ours are: bfloat16 would round the updates
    builder = PromptBuilder(base.tokenizer, usual_layout(generation))
    examples = FunctionExamples(load_corpus(generation.corpus).part("train"), builder)
    with tempfile.TemporaryDirectory() as scratch:
        num_steps = _train_by_the_clock(model, examples, minutes, device, scratch)
        print(f"  the usual recipe took {num_steps} steps of {_EXAMPLES_PER_STEP} functions")
        adapter = Path(scratch, "adapter")
        model.save_pretrained(adapter, save_embedding_layers=False)
        merge(prepare_base(base_of(generation), torch.float32), adapter, target)


def _train_by_the_clock(
    model: Any, examples: FunctionExamples, minutes: float, device: torch.device, scratch: str
) -> int:
    """Train with a warm-up and a cosine decay over the minutes, and return the number of steps."""
    from transformers import Trainer, TrainerCallback, TrainingArguments

    started = time.monotonic()

    def share_spent() -> float:
        return min(1, (time.monotonic() - started) / 60 / minutes)

    def rate_share(step: int) -> float:
        return min(share_spent() / _WARMUP_SHARE, (1 + math.cos(math.pi * share_spent())) / 2)

    class StopOnTime(TrainerCallback):
        def on_step_end(self, args: Any, state: Any, control: Any, **others: Any) -> None:
            control.should_training_stop = share_spent() == 1

    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trainable, _LEARNING_RATE, weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, rate_share)
    arguments = TrainingArguments(
        scratch,
        max_steps=_ENDLESS_STEPS,
        use_cpu=device.type == "cpu",
        per_device_train_batch_size=1,
        gradient_accumulation_steps=_EXAMPLES_PER_STEP,
        save_strategy="no",
        logging_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    trainer = Trainer(model, arguments, None, examples, callbacks=[StopOnTime()], optimizers=(optimizer, schedule))
    return trainer.train().global_step
