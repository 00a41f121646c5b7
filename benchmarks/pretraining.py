"""Time to the same validation bits per byte: `pretrain` against transformers' Trainer with AdamW.

Both sides start from the same weights and read the same rows, in the same dtype, with the same attention and memory
settings. The peer's rate is doubled or halved until neither helps, and its best result is the target.
We then run ever longer schedules until one reaches it. Validation is not timed.

python benchmarks/pretraining.py --preset tiny     # after `repotune tokenize --preset tiny`, in the same folder
"""

import argparse
import tempfile
import time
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
from repotune.features.pretrain.task import PretrainingTask, RowBatches

WARMUP_SHARE = 0.1


class Contest:
    def __init__(self, params: Params) -> None:
        self.params, self.devices = params, Devices(choose_device(params.training.device))
        self.dtype = choose_dtype(self.devices.device) if params.training.use_amp else torch.float32
        self.batches = RowBatches(partial(open_rows, params), params.training, params.data.num_workers, self.devices)

    def model(self) -> torch.nn.Module:
        params, on_cpu = self.params, self.devices.device.type == "cpu"
        return new_model(params.model, open_tokenizer(params), params.data.seq_length, params.training.seed, on_cpu)

    def bits_per_byte(self, model: torch.nn.Module) -> float:
        trainer = TorchTrainer(PretrainingTask(model, self.dtype, None), OptimizerOptions(), self.devices)
        return trainer.evaluate(self.batches.validation) * self.batches.bits_per_byte_per_nat

    def ours(self, steps: int) -> tuple[float, float]:
        training, model, position = self.params.training, self.model(), 0
        optimizing = OptimizerOptions(training.optimizer, training.weight_decay, training.grad_clip)
        trainer = TorchTrainer(PretrainingTask(model, self.dtype, training.compile_mode), optimizing, self.devices)
        schedule, started = Schedule(steps, int(steps * WARMUP_SHARE), steps, training.lr, 0), time.perf_counter()
        for step in range(1, steps + 1):
            blocks, position = self.batches.batch(position)
            trainer.step(blocks, schedule.rate(step))
        seconds = time.perf_counter() - started
        return self.bits_per_byte(model), seconds

    def theirs(self, steps: int, rate: float) -> tuple[float, float]:
        training, model, rows = self.params.training, self.model(), self.batches.rows

        class SameRows(torch.utils.data.IterableDataset):
            def __iter__(self):
                for row in map(rows.row, range(2**31)):
                    labels = torch.tensor(row.targets).masked_fill(torch.tensor(row.weights) == 0, -100)
                    yield {
                        "input_ids": row.ids,
                        "position_ids": row.positions,
                        "labels": labels,
                        "shift_labels": labels,
                    }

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
            trainer = transformers.Trainer(model, arguments, train_dataset=SameRows())
            trainer.remove_callback(transformers.PrinterCallback)
            seconds = trainer.train().metrics["train_runtime"]
        return self.bits_per_byte(model), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-c", "--config", type=Path)
    parser.add_argument("--preset")
    parser.add_argument("--steps", type=int, default=160, help="the peer's")
    parser.add_argument("--rate", type=float, default=2e-3, help="the peer's first")
    arguments = parser.parse_args()
    tune_cpu_memory()
    contest, results = Contest(read_params(arguments.preset, arguments.config, {})), {}
    contest.ours(2)  # warms up both
    untried = [arguments.rate]
    while untried:
        results[rate] = contest.theirs(arguments.steps, rate := untried[0])
        print(f"Trainer at {rate:g}: {results[rate][0]:.3f} bits per byte in {results[rate][1]:.0f} s", flush=True)
        best = min(results, key=results.__getitem__)
        untried = [neighbour for neighbour in (best * 2, best / 2) if neighbour not in results]
    target, their_seconds = results[best][0], min(seconds for _, seconds in results.values())
    for share in (0.5, 0.6, 0.7, 0.85, 1.0):
        bits, seconds = contest.ours(steps := round(arguments.steps * share))
        print(f"repotune, {steps} steps: {bits:.3f} bits per byte in {seconds:.0f} s", flush=True)
        if bits <= target:
            print(f"{target:.3f} bits per byte {their_seconds / seconds:.2f}x sooner")
            return
    print(f"{target:.3f} bits per byte was not reached")


if __name__ == "__main__":
    main()
