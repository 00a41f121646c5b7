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

import torch

from repotune.core.config.sections import ExampleSettings
from repotune.core.corpus.document import Document, line_start
from repotune.core.corpus.holes import HoleFinder
from repotune.core.corpus.languages import Languages
from repotune.core.model.device import choose_device, choose_dtype, tune_cpu_memory
from repotune.core.model.pretrained import prepare_base
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.window import Window
from repotune.core.runs.bases import base_of
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.export.merge import merge

_LONGEST = 2500  # characters of a function
_EXAMPLES_PER_STEP, _WARMUP, _RATE = 4, 0.05, 1e-3


def layout_of(run: Run) -> Layout:
    return replace(
        run.plan.layout, order="prefix_first", lead_lines=0, suffix_tokens=128, retrieved_tokens=0, blend=False
    )


def functions(document: Document, languages: Languages) -> Iterator[Document]:
    tree, source = languages.parse(document.language, document.text), document.text.encode()
    pending = [tree.root_node] if tree else []
    while pending:
        node = pending.pop()
        if node.type in ("function_definition", "function_declaration", "method_declaration", "function_item"):
            start, end = (len(source[:offset].decode()) for offset in (node.start_byte, node.end_byte))
            if end - start <= _LONGEST:
                yield Document(document.path, document.language, document.text[line_start(document.text, start) : end])
                continue
        pending += node.named_children


class Examples(torch.utils.data.IterableDataset):
    def __init__(self, documents: list[Document], builder: PromptBuilder) -> None:
        self._languages, self._builder = Languages(), builder
        self._functions = [function for document in documents for function in functions(document, self._languages)]

    def __iter__(self) -> Iterator[dict]:
        random = Random(0)
        finders = [HoleFinder(function, self._languages, 330, fragment=True) for function in self._functions]
        if not (finders := [finder for finder in finders if finder.has_holes(0, _LONGEST)]):
            raise SystemExit("The usual recipe finds no function here. It knows Python, Go, Rust, C and JavaScript.")
        while True:
            for finder in random.sample(finders, len(finders)):
                if hole := finder.draw(ExampleSettings().mix, 0, _LONGEST, random):
                    ids = torch.tensor(self._builder.fim_example(hole, Window(0)).ids)
                    yield {"input_ids": ids, "labels": ids}


def train_as_usual(run: Run, minutes: float, target: Path) -> None:
    """Leaves the merged model in `target`."""
    from peft import LoraConfig, get_peft_model
    from transformers import Trainer, TrainerCallback, TrainingArguments

    tune_cpu_memory()
    device, settings = choose_device(), run.record.settings.train
    base = prepare_base(base_of(run), choose_dtype(device))
    markers = {"task_type": "CAUSAL_LM", "trainable_token_indices": list(base.taught) or None}
    config = LoraConfig(r=settings.rank, lora_alpha=settings.alpha, target_modules="all-linear", **markers)
    model = get_peft_model(base.model, config)  # float32 adapters, as ours are: bfloat16 would round the updates
    examples = Examples(load_corpus(run.corpus).part("train"), PromptBuilder(base.tokenizer, layout_of(run)))
    started = time.monotonic()

    def spent() -> float:
        return min(1, (time.monotonic() - started) / 60 / minutes)

    class Clock(TrainerCallback):
        def on_step_end(self, args, state, control, **others):
            control.should_training_stop = spent() == 1

    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trainable, _RATE, weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda _: min(spent() / _WARMUP, (1 + math.cos(math.pi * spent())) / 2)
    )
    with tempfile.TemporaryDirectory() as scratch:
        sizes = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": _EXAMPLES_PER_STEP}
        quiet = {"save_strategy": "no", "logging_strategy": "no", "report_to": [], "disable_tqdm": True}
        arguments = TrainingArguments(scratch, max_steps=10**9, use_cpu=device.type == "cpu", **sizes, **quiet)
        trainer = Trainer(model, arguments, None, examples, callbacks=[Clock()], optimizers=(optimizer, schedule))
        print(f"  the usual recipe took {trainer.train().global_step} steps of {_EXAMPLES_PER_STEP} functions")
        model.save_pretrained(Path(scratch, "adapter"), save_embedding_layers=False)
        merge(prepare_base(base_of(run), torch.float32), Path(scratch, "adapter"), target)
