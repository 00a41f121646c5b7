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
from functools import partial
from itertools import chain
from pathlib import Path

import torch
from common import BASE, peak_bytes

from repotune.core.config.sections import CorpusSettings, ExampleSettings, PromptSettings, TrainSettings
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

Windows = list[list[Example]]
Side = tuple[torch.nn.Module, Callable[[Windows], None]]

# What `fit` uses in each order: its lead, and its weight on context.
CASES = {"prefix_first": (1, 0.0), "suffix_first": (None, 1.0)}


def ours(base: PreparedBase, device: torch.device, int8: bool = False) -> Side:
    adapter = Adapter(base, TrainSettings(), 0, int8=int8)

    def backward(windows: Windows) -> None:
        for piece in joined(list(map(pack, windows)), longest_example(PromptSettings(), None, 8192, device)):
            adapter.loss(piece).backward()

    return adapter.module.to(device), backward


def theirs(base: PreparedBase, device: torch.device) -> Side:
    from peft import LoraConfig, get_peft_model

    usual = TrainSettings()
    config = LoraConfig(r=usual.rank, lora_alpha=usual.alpha, target_modules="all-linear", task_type="CAUSAL_LM")
    peer = get_peft_model(base.model, config, autocast_adapter_dtype=False).to(device).train()

    def backward(windows: Windows) -> None:
        for example in chain(*windows):
            first = next(place for place, weight in enumerate(example.weights) if weight)
            ids, weights = (torch.tensor(values, device=device) for values in (example.ids, example.weights))
            logits = peer(input_ids=ids[None, :-1], use_cache=False, logits_to_keep=len(ids) - first).logits[0]
            losses = torch.nn.functional.cross_entropy(logits.float(), ids[first:], reduction="none")
            (losses @ weights[first:]).backward()

    return peer, backward


def measure(
    side: Callable[[PreparedBase, torch.device], Side],
    folder: Path,
    dtype: torch.dtype | str,
    warm_up: list[Example],
    steps: list[Windows],
) -> tuple[float, float]:
    """Seconds, and peak gigabytes."""
    tune_cpu_memory()
    device = choose_device()
    model, backward = side(prepare_base(folder, dtype), device)
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, 1e-5, fused=True)
    for number, windows in enumerate([[warm_up], *steps]):
        if number == 1:
            started = time.perf_counter()
        backward(windows)
        optimizer.step()
        optimizer.zero_grad()
        parameters[0].flatten()[0].item()  # waits for a GPU
    resident = peak_bytes(resource.getrusage(resource.RUSAGE_SELF))
    peak = torch.cuda.max_memory_allocated(device) if device.type == "cuda" else resident
    return time.perf_counter() - started, peak / 1e9


def operations(config: dict, packed: Pack) -> float:
    """Those that the gradient needs: the frozen matrices forward and back, and attention to what each token sees."""
    hidden, heads = config["hidden_size"], config["num_attention_heads"]
    size = config.get("head_dim") or hidden // heads
    layer = hidden * (2 * size * (heads + config["num_key_value_heads"]) + 3 * config["intermediate_size"])
    seen = sum(packed.positions) + len(packed.ids)
    layers = config["num_hidden_layers"] * (4 * layer * len(packed.ids) + 12 * heads * size * seen)
    return layers + 4 * hidden * config["vocab_size"] * len(packed.sources)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--dtype", choices=("auto", "float32", "bfloat16"), default="auto")
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("--orders", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    device, folder = choose_device(), locate(arguments.base)
    dtype = choose_dtype(device, arguments.dtype)
    tokenizer, family = with_markers(Tokenizer.load(folder), arguments.base)
    documents, rate = scan([arguments.repository], CorpusSettings()).part("train"), 0.0
    for order in arguments.orders:
        lead_lines, context_weight = CASES[order]
        asked = PromptSettings(order=order, lead_lines=lead_lines)
        layout = choose_layout(asked, family, False, 8192, device.type == "cpu")
        builder = PromptBuilder(tokenizer, layout, Codebase(documents))
        stream = HoleStream(documents, Languages(), builder, ExampleSettings(retrieval_share=1), context_weight, 0)
        per_step = 1 if order == "prefix_first" else 2
        wanted = arguments.steps * per_step
        warm_up, *windows = list(filter(None, map(stream.examples, range(4 * wanted))))[: wanted + 1]
        count, packs, taken = sum(map(len, windows)), list(map(pack, windows)), []
        steps = [windows[start : start + per_step] for start in range(0, len(windows), per_step)]
        apart = sum(len(example.ids) for examples in windows for example in examples)
        print(
            f"{order}, {dtype_name(dtype)}: {count} examples of {apart // count} tokens; "
            f"{apart / sum(len(packed.ids) for packed in packs):.1f}x fewer tokens when packed"
        )
        sides = [("repotune", ours, dtype, warm_up), ("peer", theirs, dtype, warm_up[:2])]
        sides += [("repotune in int8", partial(ours, int8=True), "auto", warm_up)] * int8_pays(device)
        for name, side, loaded_as, first in sides:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds, gigabytes = pool.apply(measure, (side, folder, loaded_as, first, steps))
            taken.append(seconds)
            print(f"  {name}: {count / seconds:.2f} examples/s, {gigabytes:.2f} GB at the peak", flush=True)
        rate = max(rate, *(matmul_rate(device, dtype, size) for size in (512, 1024, 2048)))
        share = sum(operations(read_hf_config(folder), packed) for packed in packs) / taken[0] / rate
        print(f"  {taken[1] / taken[0]:.2f}x, at {share:.0%} of the device's {rate / 1e9:.0f} GFLOP/s")
        if taken[2:]:
            print(f"  {taken[1] / taken[2]:.2f}x in int8, which the peer lacks")


if __name__ == "__main__":
    main()
