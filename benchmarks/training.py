"""Examples a second, and peak memory: shared prefixes against transformers + PEFT, on the same examples.

The peer gets one unpadded example at a time, fused attention, adapters in the model's own dtype, and logits only
from the first position that has a loss. Each side has a process of its own, and takes the same optimiser
steps: one for each window in prefix-first order, and one for two windows in suffix-first order.

python benchmarks/training.py path/to/repository
"""

import argparse
import multiprocessing
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from common import BASE, peak_bytes

from repotune.core.config.sections import CorpusSettings, ExampleSettings, FimOrder, PromptSettings, TrainSettings
from repotune.core.corpus.document import Document
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import scan
from repotune.core.model.device import choose_device, choose_dtype, dtype_name, matmul_rate, tune_cpu_memory
from repotune.core.model.folders import locate, read_hf_config
from repotune.core.model.pretrained import PreparedBase, prepare_base
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.families import with_markers
from repotune.core.prompt.layout import choose_layout
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.train.int8 import int8_pays
from repotune.finetune.holes import HoleStream
from repotune.finetune.lora.adapter import Adapter
from repotune.finetune.packing import Example, Pack, joined, pack
from repotune.finetune.planning import longest_example

CONTEXT_TOKENS = 8192
PEER_WARM_UP_EXAMPLES = 2
MATMUL_SIZES = (512, 1024, 2048)

Windows = list[list[Example]]


@dataclass(frozen=True)
class Case:
    """What `fit` uses in one order."""

    order: FimOrder
    lead_lines: int | None
    context_weight: float
    windows_per_step: int


CASES = {
    "prefix_first": Case("prefix_first", lead_lines=1, context_weight=0.0, windows_per_step=1),
    "suffix_first": Case("suffix_first", lead_lines=None, context_weight=1.0, windows_per_step=2),
}


@dataclass(frozen=True)
class Side:
    model: torch.nn.Module
    backward: Callable[[Windows], None]


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gigabytes: float


OpenSide = Callable[[PreparedBase, torch.device], Side]


def ours(base: PreparedBase, device: torch.device, int8: bool = False) -> Side:
    adapter = Adapter(base, TrainSettings(), 0, int8=int8)
    max_tokens = longest_example(PromptSettings(), None, CONTEXT_TOKENS, device)

    def backward(windows: Windows) -> None:
        for piece in joined([pack(window) for window in windows], max_tokens):
            adapter.loss(piece).backward()

    return Side(adapter.module.to(device), backward)


def theirs(base: PreparedBase, device: torch.device) -> Side:
    from peft import LoraConfig, get_peft_model

    defaults = TrainSettings()
    config = LoraConfig(r=defaults.rank, lora_alpha=defaults.alpha, target_modules="all-linear", task_type="CAUSAL_LM")
    peer = get_peft_model(base.model, config, autocast_adapter_dtype=False).to(device).train()

    def backward(windows: Windows) -> None:
        for example in chain(*windows):
            first = next(position for position, weight in enumerate(example.weights) if weight)
            ids = torch.tensor(example.ids, device=device)
            weights = torch.tensor(example.weights, device=device)
            logits = peer(input_ids=ids[None, :-1], use_cache=False, logits_to_keep=len(ids) - first).logits[0]
            losses = torch.nn.functional.cross_entropy(logits.float(), ids[first:], reduction="none")
            (losses @ weights[first:]).backward()

    return Side(peer, backward)


def measure(
    open_side: OpenSide, folder: Path, dtype: torch.dtype | str, warm_up: list[Example], steps: list[Windows]
) -> Cost:
    tune_cpu_memory()
    device = choose_device()
    side = open_side(prepare_base(folder, dtype), device)
    parameters = [parameter for parameter in side.model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, 1e-5, fused=True)

    def step(windows: Windows) -> None:
        side.backward(windows)
        optimizer.step()
        optimizer.zero_grad()
        parameters[0].flatten()[0].item()  # waits for a GPU

    step([warm_up])
    started = time.perf_counter()
    for windows in steps:
        step(windows)
    seconds = time.perf_counter() - started
    if device.type == "cuda":
        return Cost(seconds, torch.cuda.max_memory_allocated(device) / 1e9)
    return Cost(seconds, peak_bytes(resource.getrusage(resource.RUSAGE_SELF)) / 1e9)


def count_operations(config: dict[str, Any], packed: Pack) -> float:
    """Count what the gradient needs: the frozen matrices forward and back, and attention to what each token sees."""
    hidden = config["hidden_size"]
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or hidden // heads
    attention_weights = 2 * hidden * head_size * (heads + config["num_key_value_heads"])
    feed_forward_weights = 3 * hidden * config["intermediate_size"]
    matrices = 4 * (attention_weights + feed_forward_weights) * len(packed.ids)
    num_seen_tokens = sum(packed.positions) + len(packed.ids)
    attention = 12 * heads * head_size * num_seen_tokens
    output = 4 * hidden * config["vocab_size"] * len(packed.sources)
    return config["num_hidden_layers"] * (matrices + attention) + output


def draw_windows(case: Case, base_name: str, documents: list[Document], count: int) -> Windows:
    tokenizer, family = with_markers(Tokenizer.load(locate(base_name)), base_name)
    asked = PromptSettings(order=case.order, lead_lines=case.lead_lines)
    layout = choose_layout(asked, family, False, CONTEXT_TOKENS, choose_device().type == "cpu")
    builder = PromptBuilder(tokenizer, layout, Codebase(documents))
    stream = HoleStream(documents, Languages(), builder, ExampleSettings(retrieval_share=1), case.context_weight, 0)
    drawn = (stream.examples(position) for position in range(4 * count))  # some windows have no hole
    return [window for window in drawn if window][:count]


def run_case(case: Case, base_name: str, documents: list[Document], dtype: torch.dtype, num_steps: int) -> None:
    folder = locate(base_name)
    device = choose_device()
    per_step = case.windows_per_step
    warm_up, *windows = draw_windows(case, base_name, documents, 1 + num_steps * per_step)
    steps = [windows[start : start + per_step] for start in range(0, len(windows), per_step)]
    examples = list(chain(*windows))
    packs = [pack(window) for window in windows]
    unpacked_tokens = sum(len(example.ids) for example in examples)
    packed_tokens = sum(len(packed.ids) for packed in packs)
    print(
        f"{case.order}, {dtype_name(dtype)}: {len(examples)} examples of {unpacked_tokens // len(examples)} tokens; "
        f"{unpacked_tokens / packed_tokens:.1f}x fewer tokens when packed"
    )

    def time_side(name: str, open_side: OpenSide, loaded_as: torch.dtype | str, own_warm_up: list[Example]) -> float:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            cost = pool.apply(measure, (open_side, folder, loaded_as, own_warm_up, steps))
        speed = len(examples) / cost.seconds
        print(f"  {name}: {speed:.2f} examples/s, {cost.peak_gigabytes:.2f} GB at the peak", flush=True)
        return cost.seconds

    our_seconds = time_side("repotune", ours, dtype, warm_up)
    peer_seconds = time_side("peer", theirs, dtype, warm_up[:PEER_WARM_UP_EXAMPLES])
    device_rate = max(matmul_rate(device, dtype, size) for size in MATMUL_SIZES)
    our_rate = sum(count_operations(read_hf_config(folder), packed) for packed in packs) / our_seconds
    used = f"{our_rate / device_rate:.0%} of the device's {device_rate / 1e9:.0f} GFLOP/s"
    print(f"  {peer_seconds / our_seconds:.2f}x, at {used}")
    if int8_pays(device):
        int8_seconds = time_side("repotune in int8", partial(ours, int8=True), "auto", warm_up)
        print(f"  {peer_seconds / int8_seconds:.2f}x in int8, which the peer lacks")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--dtype", choices=("auto", "float32", "bfloat16"), default="auto")
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("--orders", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    dtype = choose_dtype(choose_device(), arguments.dtype)
    documents = scan([arguments.repository], CorpusSettings()).part("train")
    for order in arguments.orders:
        run_case(CASES[order], arguments.base, documents, dtype, arguments.steps)


if __name__ == "__main__":
    main()
