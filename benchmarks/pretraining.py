"""Time to the same validation bits per byte: `pretrain` against transformers' Trainer with AdamW.

Both sides start from the same weights and read the same rows, in the same dtype, with the same attention and memory
settings. The peer's rate is doubled or halved until neither helps, and its best result is the target.
We then run ever longer schedules until one reaches it. Validation is not timed.

python benchmarks/pretraining.py --preset tiny     # after `repotune tokenize --preset tiny`, in the same folder
"""

import argparse
import itertools
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
import transformers

from repotune.core.model.device import choose_device, choose_dtype, tune_cpu_memory
from repotune.core.train.devices import Devices
from repotune.core.train.loop import Schedule
from repotune.core.train.trainer import OptimizerOptions, TorchTrainer
from repotune.features.pretrain.bpe import open_tokenizer
from repotune.features.pretrain.model import new_model
from repotune.features.pretrain.params import Params, read_params
from repotune.features.pretrain.pretraining import open_rows
from repotune.features.pretrain.rows import Rows
from repotune.features.pretrain.task import PretrainingTask, RowBatches

WARMUP_SHARE = 0.1
IGNORED_LABEL = -100
OUR_STEP_SHARES = (0.5, 0.6, 0.7, 0.85, 1.0)  # of the peer's steps


class SameRows(torch.utils.data.IterableDataset):
    """Our rows, in the form that transformers' Trainer takes."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    def __iter__(self) -> Iterator[dict]:
        for position in itertools.count():
            row = self.rows.row(position)
            labels = torch.tensor(row.targets).masked_fill(torch.tensor(row.weights) == 0, IGNORED_LABEL)
            yield {"input_ids": row.ids, "position_ids": row.positions, "labels": labels, "shift_labels": labels}


class Contest:
    def __init__(self, params: Params) -> None:
        self.params = params
        self.devices = Devices(choose_device(params.training.device))
        self.dtype = choose_dtype(self.devices.device) if params.training.use_amp else torch.float32
        self.batches = RowBatches(partial(open_rows, params), params.training, params.data.num_workers, self.devices)

    def model(self) -> torch.nn.Module:
        params = self.params
        on_cpu = self.devices.device.type == "cpu"
        return new_model(params.model, open_tokenizer(params), params.data.seq_length, params.training.seed, on_cpu)

    def bits_per_byte(self, model: torch.nn.Module) -> float:
        trainer = TorchTrainer(PretrainingTask(model, self.dtype, None), OptimizerOptions(), self.devices)
        return trainer.evaluate(self.batches.validation) * self.batches.bits_per_byte_per_nat

    def ours(self, steps: int) -> tuple[float, float]:
        """Return the bits per byte that our trainer reaches, and its seconds."""
        training = self.params.training
        model = self.model()
        optimizing = OptimizerOptions(training.optimizer, training.weight_decay, training.grad_clip)
        trainer = TorchTrainer(PretrainingTask(model, self.dtype, training.compile_mode), optimizing, self.devices)
        schedule = Schedule(steps, int(steps * WARMUP_SHARE), steps, training.lr, 0)
        position = 0
        started = time.perf_counter()
        for step in range(1, steps + 1):
            pieces, position = self.batches.batch(position)
            trainer.step(pieces, schedule.rate(step))
        seconds = time.perf_counter() - started
        return self.bits_per_byte(model), seconds

    def theirs(self, steps: int, rate: float) -> tuple[float, float]:
        """Return the bits per byte that transformers' Trainer reaches, and its seconds."""
        training = self.params.training
        model = self.model()
        model.config.use_cache = False  # with a cache, transformers would let attention cross documents
        with tempfile.TemporaryDirectory() as scratch:
            arguments = transformers.TrainingArguments(
                scratch,
                max_steps=steps,
                per_device_train_batch_size=training.batch_size,
                gradient_accumulation_steps=training.gradient_accumulation_steps,
                learning_rate=rate,
                lr_scheduler_type="cosine_with_min_lr",
                lr_scheduler_kwargs={"min_lr_rate": 0.05},
                warmup_steps=int(steps * WARMUP_SHARE),
                optim="adamw_torch_fused",
                adam_beta2=0.95,
                weight_decay=training.weight_decay,
                max_grad_norm=training.grad_clip,
                use_cpu=self.devices.device.type == "cpu",
                bf16=self.dtype == torch.bfloat16,
                fp16=self.dtype == torch.float16,
                torch_compile=training.compile_mode is not None,
                torch_compile_mode=training.compile_mode,
                remove_unused_columns=False,
                save_strategy="no",
                logging_strategy="no",
                disable_tqdm=True,
                report_to=[],
            )
            trainer = transformers.Trainer(model, arguments, train_dataset=SameRows(self.batches.rows))
            trainer.remove_callback(transformers.PrinterCallback)
            seconds = trainer.train().metrics["train_runtime"]
        return self.bits_per_byte(model), seconds


def best_of_peer(contest: Contest, steps: int, first_rate: float) -> tuple[float, float]:
    """Return the peer's lowest bits per byte over its learning rates, and the seconds of its fastest run."""
    bits_by_rate = {}
    run_seconds = []
    untried = [first_rate]
    while untried:
        rate = untried[0]
        bits, seconds = contest.theirs(steps, rate)
        print(f"Trainer at {rate:g}: {bits:.3f} bits per byte in {seconds:.0f} s", flush=True)
        bits_by_rate[rate] = bits
        run_seconds.append(seconds)
        best_rate = min(bits_by_rate, key=bits_by_rate.get)
        untried = [neighbour for neighbour in (best_rate * 2, best_rate / 2) if neighbour not in bits_by_rate]
    return min(bits_by_rate.values()), min(run_seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-c", "--config", type=Path)
    parser.add_argument("--preset")
    parser.add_argument("--steps", type=int, default=160, help="the peer's number of steps")
    parser.add_argument("--rate", type=float, default=2e-3, help="the first learning rate that the peer tries")
    arguments = parser.parse_args()
    tune_cpu_memory()
    contest = Contest(read_params(arguments.preset, arguments.config, {}))
    contest.ours(2)  # warms up both sides
    target, their_seconds = best_of_peer(contest, arguments.steps, arguments.rate)
    for share in OUR_STEP_SHARES:
        steps = round(arguments.steps * share)
        bits, seconds = contest.ours(steps)
        print(f"repotune, {steps} steps: {bits:.3f} bits per byte in {seconds:.0f} s", flush=True)
        if bits <= target:
            print(f"{target:.3f} bits per byte {their_seconds / seconds:.2f}x sooner")
            return
    print(f"{target:.3f} bits per byte was not reached")


if __name__ == "__main__":
    main()
