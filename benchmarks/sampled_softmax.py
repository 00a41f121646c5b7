"""Measure what the sampled softmax adds to int8 training: the time that it saves, and the error in its gradient.

Both arms compute the gradient of the same batches at the same weights, in turns, on one thread. The time is CPU time,
so that other programs disturb it little. The error is the distance from the float32 gradient, as a share of its norm.

python benchmarks/sampled_softmax.py path/to/repository
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import torch
from common import BASE

from repotune.core.config.sections import CorpusSettings, ExampleSettings, PromptSettings, TrainSettings
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import scan
from repotune.core.model.device import tune_cpu_memory
from repotune.core.model.folders import context_limit, locate, read_hf_config
from repotune.core.model.pretrained import prepare_base
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.layout import choose_layout
from repotune.core.train.devices import Devices
from repotune.core.train.trainer import OptimizerOptions, TorchTrainer
from repotune.finetune.holes import HoleStream
from repotune.finetune.lora.adapter import Adapter
from repotune.finetune.packing import Pack, joined
from repotune.finetune.planning import longest_example

CPU = torch.device("cpu")
BATCH_TOKENS = 1024  # the default on a CPU
LEARNING_RATE = 6e-4  # the default for a base that is taught the markers
WARM_UP_STEPS = 4  # LoRA's B starts at zero, which gives A no gradient
TURNS = ("sampled", "exact", "exact", "sampled")  # in this order, a steady drift in speed cancels
RESAMPLES = 10_000


def default_batches(repository: Path, folder: Path, count: int) -> list[list[Pack]]:
    """Return the first batches that a default `fit` would train on."""
    base = prepare_base(folder, "auto")
    context = context_limit(read_hf_config(folder))
    layout = choose_layout(PromptSettings(), base.family, base.native, context, True)
    documents = scan([repository], CorpusSettings()).part("train")
    builder = PromptBuilder(base.tokenizer, layout, Codebase(documents))
    context_weight = 0.0 if base.native else 1.0
    stream = HoleStream(documents, Languages(), builder, ExampleSettings(), context_weight, 0)
    longest = longest_example(PromptSettings(), None, context, CPU)
    batches = []
    position = 0
    for _ in range(count):
        packs, position = stream.batch(position, BATCH_TOKENS)
        batches.append(joined(packs, longest))
    return batches


def open_trainer(folder: Path, int8: bool, sampled_softmax: bool) -> TorchTrainer:
    base = prepare_base(folder, "auto" if int8 else torch.float32)
    adapter = Adapter(base, TrainSettings(), 0, int8=int8, sampled_softmax=sampled_softmax)
    return TorchTrainer(adapter, OptimizerOptions(), Devices(CPU))


def timed_gradient(trainer: TorchTrainer, batch: list[Pack]) -> tuple[torch.Tensor, float]:
    """Return the batch's gradient as one vector, and the CPU seconds that it took."""
    started = time.process_time()
    trainer.accumulate(batch)
    seconds = time.process_time() - started
    parameters = trainer.parameters.values()
    gradient = torch.cat([parameter.grad.flatten() for parameter in parameters])
    for parameter in parameters:
        parameter.grad = None
    return gradient, seconds


def relative_error(gradient: torch.Tensor, reference: torch.Tensor) -> float:
    return ((gradient - reference).norm() / reference.norm()).item()


def describe_shares(shares: list[float]) -> str:
    """Return the mean over the batches, with its 95% bootstrap interval."""
    resampled = np.random.default_rng(0).choice(shares, (RESAMPLES, len(shares)))
    low, high = np.percentile(resampled.mean(1), [2.5, 97.5])
    return f"{statistics.mean(shares):.1%} ({low:.1%} to {high:.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--batches", type=int, default=8)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    tune_cpu_memory()
    folder = locate(arguments.base)
    batches = default_batches(arguments.repository, folder, WARM_UP_STEPS + arguments.batches)
    arms = {
        "sampled": open_trainer(folder, int8=True, sampled_softmax=True),
        "exact": open_trainer(folder, int8=True, sampled_softmax=False),
    }
    float32 = open_trainer(folder, int8=False, sampled_softmax=False)

    for batch in batches[:WARM_UP_STEPS]:
        arms["exact"].step(batch, LEARNING_RATE)
    warmed_up = arms["exact"].state()
    arms["sampled"].restore(warmed_up)
    float32.restore(warmed_up)

    seconds = {name: [] for name in arms}
    errors = {name: [] for name in arms}
    references = []
    for batch in batches[WARM_UP_STEPS:]:
        reference, _ = timed_gradient(float32, batch)
        references.append(reference)
        gradients = {}
        turn_seconds = {name: [] for name in arms}
        for name in TURNS:
            gradients[name], elapsed = timed_gradient(arms[name], batch)
            turn_seconds[name].append(elapsed)
        for name in arms:
            seconds[name].append(statistics.mean(turn_seconds[name]))
            errors[name].append(relative_error(gradients[name], reference))
        num_tokens = sum(len(pack.ids) for pack in batch)
        results = [f"{name} {seconds[name][-1]:.2f} s, error {errors[name][-1]:.1%}" for name in arms]
        print(f"{num_tokens} tokens: {'; '.join(results)}", flush=True)

    for name in arms:
        print(f"{name}: {statistics.mean(seconds[name]):.2f} s a step, gradient error {describe_shares(errors[name])}")
    savings = [1 - sampled / exact for sampled, exact in zip(seconds["sampled"], seconds["exact"], strict=True)]
    print(f"Sampling saves {describe_shares(savings)} of the time.")
    mean_gradient = torch.stack(references).mean(0)
    spreads = [relative_error(mean_gradient, reference) for reference in references]
    print(f"For scale, a batch's float32 gradient is {describe_shares(spreads)} away from the mean of all batches.")


if __name__ == "__main__":
    main()
