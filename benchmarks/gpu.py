"""How fast does a GPU serve and train, against transformers and PEFT? The weights are random, in a base's shapes.

The serving peer is `generate` with a static cache, which compiles its steps into CUDA graphs. The training peer gets
batches of examples of like length, fused causal attention, and logits only where there is a loss.

python benchmarks/gpu.py path/to/repository
python benchmarks/gpu.py path/to/repository --device cpu --shapes HuggingFaceTB/SmolLM2-135M --layers 1 --rounds 1
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
import transformers
from commits import with_reading
from common import BASE
from new_lines import OPTIONS, Watched
from training import CASES, CONTEXT_TOKENS, Windows, draw_windows

from repotune.core.config.sections import CorpusSettings, PromptSettings, TrainSettings
from repotune.core.corpus.document import Document, Hole
from repotune.core.corpus.scan import scan
from repotune.core.engine.assembly import make_completer, untuned_layout
from repotune.core.engine.completer import Completer
from repotune.core.engine.engine import DEFAULT_CONTEXT, Engine
from repotune.core.engine.generation import Request
from repotune.core.extras import import_bitsandbytes_offline
from repotune.core.model.device import choose_device, choose_dtype, dtype_name, release_memory
from repotune.core.model.folders import locate_tokenizer
from repotune.core.model.line_timing import seconds_for_a_line
from repotune.core.model.loading import Model, load_model
from repotune.core.model.pretrained import load_pretrained, prepare_base
from repotune.core.model.shapes import SHAPES, Shape
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.families import with_markers
from repotune.core.prompt.reading import IN_BLOCKS, WHOLE
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.train.devices import Devices
from repotune.core.train.trainer import OptimizerOptions, TorchTrainer
from repotune.finetune.lora.adapter import Adapter
from repotune.finetune.packing import Example, joined, pack
from repotune.finetune.planning import longest_example

READ_TOKENS = 2048
WRITTEN_TOKENS = 64
HUNK_LINES = 10
SHORTEST_FILE_LINES = 150
WINDOWS_PER_STEP = 2
PEER_BATCH_TOKENS = 10_000
RATE = 1e-5

Step = Callable[[Windows], object]


def save_random_base(shape: Shape, tokenizer_name: str, device: torch.device, folder: Path) -> None:
    """The tokenizer is filled up to the base's size, since choosing a token takes longer among more of them."""
    small = Tokenizer.load(locate_tokenizer(tokenizer_name))
    num_markers = with_markers(small)[0].size - small.size
    spec = small.spec
    spec["model"]["vocab"] |= {f"unused{token}": token for token in range(small.size, shape.vocabulary - num_markers)}
    tokenizer, _ = with_markers(Tokenizer(spec, small.config))
    config = transformers.AutoConfig.for_model(
        shape.config.architecture,
        vocab_size=tokenizer.size,
        num_hidden_layers=shape.config.layers,
        hidden_size=shape.config.hidden,
        num_attention_heads=shape.config.heads,
        num_key_value_heads=shape.config.kv_heads,
        intermediate_size=shape.config.intermediate,
        max_position_embeddings=shape.config.limit,
        tie_word_embeddings=shape.config.tied,
    )
    torch.manual_seed(0)
    with device:
        transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    tokenizer.save(folder)


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def median_seconds(work: Callable[[], object], rounds: int) -> float:
    """A first round, which compiles and captures, does not count."""
    work()
    return statistics.median(seconds_of(work) for _ in range(rounds))


class OurWriter:
    """The engine without drafts, which would guess all that random weights repeat."""

    def __init__(self, model: Model) -> None:
        self._engine = Engine(model)

    def write(self, ids: Sequence[int], count: int) -> None:
        self._engine.caches.clear()
        assert len(self._engine.generate(Request(Prompt(tuple(ids)), count)).tokens) == count


class PeerWriter:
    def __init__(self, folder: Path, device: torch.device) -> None:
        self._model = load_pretrained(folder, choose_dtype(device)).to(device)
        self._cache = transformers.StaticCache(self._model.config, max_cache_len=DEFAULT_CONTEXT)

    def write(self, ids: Sequence[int], count: int) -> None:
        self._cache.reset()
        inputs = torch.tensor([ids], device=self._model.device)
        options = {"max_new_tokens": count, "do_sample": False, "eos_token_id": None, "pad_token_id": 0}
        written = self._model.generate(inputs, past_key_values=self._cache, **options)
        assert written.shape[1] == len(ids) + count

    @torch.no_grad()
    def read(self, ids: Sequence[int]) -> None:
        """One bare pass reads a prompt faster than `generate` does."""
        self._model(torch.tensor([ids], device=self._model.device), logits_to_keep=1).logits.argmax().item()


def writing_rate(writer: OurWriter | PeerWriter, ids: Sequence[int], rounds: int) -> float:
    whole = median_seconds(partial(writer.write, ids, 1 + WRITTEN_TOKENS), rounds)
    first = median_seconds(partial(writer.write, ids, 1), rounds)
    return WRITTEN_TOKENS / (whole - first)


def draw_hunk(document: Document, random: Random) -> list[Hole]:
    """Return some lines that follow one another in a file's second half, each as it is about to be typed."""
    lines = document.text.splitlines(keepends=True)
    offsets = [0, *accumulate(map(len, lines))]
    first = random.randrange(len(lines) // 2, len(lines) - HUNK_LINES)
    below = document.text[offsets[first + HUNK_LINES] :]
    holes = []
    for number in range(first, first + HUNK_LINES):
        end = offsets[number + 1] - 1
        if typed := lines[number][:-1].lstrip():
            holes.append(Hole(f"{document.text[:end]}\n{below}", end - len(typed), end, document.path))
    return holes


@dataclass(frozen=True)
class Line:
    prompt: Sequence[int]
    written_tokens: int
    seconds: float


def type_hunks(completer: Completer, hunks: Sequence[Sequence[Hole]]) -> list[Line]:
    """Ask for each line, with the model made to write the true one. A hunk's first line is a jump, and is left out."""
    engine = completer.engine
    planner = with_reading(completer, engine.reading, completer.builder.codebase)  # or the search would be remembered
    decoder = Watched(engine.model.decoder)
    engine.model = replace(engine.model, decoder=decoder)
    lines = []
    for hunk in hunks:
        for number, hole in enumerate(hunk):
            prompt = planner.prompt(hole)
            decoder.truth = [*prompt.ids, *prompt.answer_ids(engine.tokenizer, hole.middle + "\n")]
            started = time.perf_counter()
            [completion] = completer.complete_holes([(hole, OPTIONS)])
            if number:
                lines.append(Line(prompt.ids, max(1, completion.usage.written_tokens), time.perf_counter() - started))
    return lines


def our_lines(model: Model, device: torch.device, documents: list[Document], rounds: int) -> dict[str, list[Line]]:
    random = Random(0)
    long_files = [document for document in documents if document.text.count("\n") > SHORTEST_FILE_LINES]
    edited = random.sample(long_files, min(2 * rounds, len(long_files)))
    hunks = [draw_hunk(document, random) for document in edited]
    codebase = Codebase([document for document in documents if document not in edited])
    codebase.snapshot(model.tokenizer)  # a server's index is ready before the key
    like = make_completer(model, untuned_layout(model, "", device))
    readings = {"whole": WHOLE, "blocks": IN_BLOCKS}
    return {name: type_hunks(with_reading(like, reading, codebase), hunks) for name, reading in readings.items()}


def waits(seconds: Sequence[float]) -> np.ndarray:
    """Return the median and the 95th percentile, in milliseconds."""
    return 1000 * np.quantile(seconds, [0.5, 0.95])


def compare_serving(folder: Path, device: torch.device, documents: list[Document], rounds: int) -> None:
    model = load_model(folder, device)
    ours = OurWriter(model)
    peer = PeerWriter(folder, device)
    ids = model.tokenizer.encode("".join(document.text for document in documents[:50]))[:READ_TOKENS]
    our_rate = writing_rate(ours, ids, rounds)
    peer_rate = writing_rate(peer, ids, rounds)
    print(f"writing: {our_rate:.0f} tokens/s against {peer_rate:.0f}, {our_rate / peer_rate:.2f}x")
    our_rate = len(ids) / median_seconds(partial(ours.write, ids, 1), rounds)
    peer_rate = len(ids) / median_seconds(partial(peer.read, ids), rounds)
    print(f"reading: {our_rate:.0f} tokens/s against {peer_rate:.0f}, {our_rate / peer_rate:.2f}x")

    by_reading = our_lines(model, device, documents, rounds)
    lines = by_reading["whole"]
    peer_waits = waits([median_seconds(partial(peer.write, line.prompt, line.written_tokens), 1) for line in lines])
    prompt_tokens = statistics.mean(len(line.prompt) for line in lines)
    written_tokens = statistics.mean(line.written_tokens for line in lines)
    print(f"{len(lines)} new lines of {written_tokens:.1f} tokens, after {prompt_tokens:.0f}: median and 95th")
    print(f"  peer: {peer_waits.round()} ms")
    for name, own_lines in by_reading.items():
        our_waits = waits([line.seconds for line in own_lines])
        print(f"  {name}: {our_waits.round()} ms, {(peer_waits / our_waits).round(2)}x")


def our_step(folder: Path, device: torch.device, dtype: torch.dtype) -> Step:
    adapter = Adapter(prepare_base(folder, dtype, taught=()), TrainSettings(), 0)
    longest = longest_example(PromptSettings(), None, CONTEXT_TOKENS, device)
    trainer = TorchTrainer(adapter, OptimizerOptions(), Devices(device), partial(joined, max_tokens=longest))
    return lambda windows: trainer.step([pack(window) for window in windows], RATE)


def peer_step(folder: Path, device: torch.device, dtype: torch.dtype) -> Step:
    """Adapters are fastest in the model's own dtype. In float16 they must be float32, for the loss to be scaled."""
    from peft import LoraConfig, get_peft_model

    is_scaled = dtype == torch.float16
    defaults = TrainSettings()
    config = LoraConfig(r=defaults.rank, lora_alpha=defaults.alpha, target_modules="all-linear")
    model = load_pretrained(folder, dtype).to(device)
    get_peft_model(model, config, autocast_adapter_dtype=is_scaled).train()
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, RATE, fused=True)
    scaler = torch.amp.GradScaler(device.type, enabled=is_scaled)

    def step(windows: Windows) -> None:
        examples = sorted(chain(*windows), key=lambda example: len(example.ids))
        total_weight = sum(sum(example.weights) for example in examples)
        size = max(1, PEER_BATCH_TOKENS // len(examples[-1].ids))
        for start in range(0, len(examples), size):
            with torch.autocast(device.type, dtype, enabled=is_scaled):
                loss = padded_loss(model, examples[start : start + size])
            scaler.scale(loss / total_weight).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(parameters, defaults.clip)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()

    return step


def padded_loss(model: Any, examples: Sequence[Example]) -> torch.Tensor:
    """Padding on the right needs no mask, which would rule out the fastest attention."""
    padded = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True)
    ids = padded([torch.tensor(example.ids) for example in examples]).to(model.device)
    weights = padded([torch.tensor(example.weights[1:]) for example in examples]).to(model.device)
    counted = weights.nonzero(as_tuple=True)
    states = model.model(input_ids=ids[:, :-1], use_cache=False).last_hidden_state
    losses = torch.nn.functional.cross_entropy(
        model.lm_head(states[counted]).float(), ids[:, 1:][counted], reduction="none"
    )
    return (losses * weights[counted]).sum()


def training_cost(step: Step, steps: Sequence[Windows]) -> tuple[float, float]:
    """Return the examples a second, and the GPU's gigabytes at the peak. The first step only warms up."""
    release_memory()
    has_gpu = torch.cuda.is_available()
    if has_gpu:
        torch.cuda.reset_peak_memory_stats()
    seconds = [seconds_of(partial(step, windows)) for windows in steps]
    num_examples = sum(len(window) for windows in steps[1:] for window in windows)
    return num_examples / sum(seconds[1:]), torch.cuda.max_memory_allocated() / 1e9 if has_gpu else 0


def draw_steps(folder: Path, documents: list[Document], rounds: int) -> dict[str, list[Windows]]:
    steps = {}
    for order, case in CASES.items():
        windows = draw_windows(case, str(folder), documents, (1 + rounds) * WINDOWS_PER_STEP)
        steps[order] = [windows[start : start + WINDOWS_PER_STEP] for start in range(0, len(windows), WINDOWS_PER_STEP)]
    return steps


def compare_training(folder: Path, device: torch.device, documents: list[Document], rounds: int) -> None:
    torch.backends.cuda.enable_cudnn_sdp(False)  # or the peer would wait for a plan at each new length
    by_order = draw_steps(folder, documents, rounds)

    def costs(step: Step) -> list[tuple[float, float]]:
        return [training_cost(step, steps) for steps in by_order.values()]

    for dtype in (torch.bfloat16, torch.float16) if device.type == "cuda" else (torch.float32,):
        ours = costs(our_step(folder, device, dtype))
        theirs = costs(peer_step(folder, device, dtype))
        for order, (our_rate, our_peak), (peer_rate, peer_peak) in zip(by_order, ours, theirs, strict=True):
            print(
                f"{order}, {dtype_name(dtype)}: {our_rate:.1f} examples/s in {our_peak:.1f} GB against "
                f"{peer_rate:.1f} in {peer_peak:.1f}, {our_rate / peer_rate:.2f}x"
            )


PARTS = {"serving": compare_serving, "training": compare_training}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--shapes", choices=SHAPES, default="Qwen/Qwen2.5-Coder-1.5B")
    parser.add_argument("--layers", type=int, help="fewer than the base has, to try the script out")
    parser.add_argument("--tokenizer", default=BASE)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    import_bitsandbytes_offline()
    device = choose_device(arguments.device)
    shape = SHAPES[arguments.shapes]
    if arguments.layers:
        shape = shape.cut_down(arguments.layers, shape.vocabulary)
    documents = scan([arguments.repository], CorpusSettings()).part("train")
    print(f"The default base's timing expects {1000 * seconds_for_a_line(shape, str(device)):.0f} ms for a new line.")
    with tempfile.TemporaryDirectory() as folder:
        save_random_base(shape, arguments.tokenizer, device, Path(folder))
        for part in arguments.parts:
            PARTS[part](Path(folder), device, documents, arguments.rounds)


if __name__ == "__main__":
    main()
