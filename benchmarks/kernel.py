"""The kernel against llama.cpp and ik_llama.cpp at a base's shapes, with random weights, and the processor's limits.

Each side reads a prompt, and then writes one token at a time with no drafts. The sides take turns, since a machine's
speed drifts, and each figure is a median over the rounds. A peer counts at its best setting.

python benchmarks/kernel.py Qwen/Qwen2.5-Coder-0.5B --llama-bench PATH --ik-llama-bench PATH
"""

import argparse
import ctypes
import json
import os
import runpy
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np

from repotune.core.model import native, packed_files
from repotune.core.model.decoders.kernel import KernelDecoder
from repotune.core.model.decoders.protocol import Feed
from repotune.core.model.native.cores import thread_count
from repotune.core.model.native.library import fastest_build, own_team, processor_name
from repotune.core.model.native.packing import pack_model
from repotune.core.model.shapes import SHAPES, Shape

PROMPT_TOKENS = 768
WRITTEN_TOKENS = 48
CHUNK_TOKENS = 96  # about what a server reads at a time
PROBE_MEGABYTES = 1024
PEER_SETTINGS = {
    "llama.cpp": [["-fa", "1"], ["-fa", "0"]],
    "ik_llama.cpp": [["-fa", "1"], ["-fa", "1", "-rtr", "1"]],
}

Speeds = tuple[float, float]
"""The tokens read, and the tokens written, in a second."""


def our_speeds(decoder: KernelDecoder) -> Speeds:
    cache = decoder.new_cache(PROMPT_TOKENS + WRITTEN_TOKENS)
    started = time.perf_counter()
    for start in range(CHUNK_TOKENS, PROMPT_TOKENS + 1, CHUNK_TOKENS):
        decoder.forward([Feed(cache, range(start, start + CHUNK_TOKENS), int(start == PROMPT_TOKENS))])
    read = time.perf_counter()
    for token in range(WRITTEN_TOKENS):
        decoder.forward([Feed(cache, [token], 1)])
    return PROMPT_TOKENS / (read - started), WRITTEN_TOKENS / (time.perf_counter() - read)


def peer_speeds(name: str, program: str, file: Path, setting: list[str]) -> Speeds:
    """Each peer has its own way to time writing after a prompt."""
    writing = ["-gp", f"{PROMPT_TOKENS},{WRITTEN_TOKENS}"]
    runs = [["-p", PROMPT_TOKENS, "-n", 0, *writing]]
    if name == "llama.cpp":
        runs = [["-p", PROMPT_TOKENS, "-n", 0, "--no-warmup"], ["-p", 0, "-n", WRITTEN_TOKENS, "-d", PROMPT_TOKENS]]
    speeds = []
    for run in runs:
        command = [program, "-m", file, "-t", thread_count(), "-r", 1, "-o", "json", *setting, *run]
        output = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout
        speeds += [result["avg_ts"] for result in json.loads(output[output.index("[") :])]
    reading, written = speeds
    return reading, written


def write_gguf(shape: Shape, bits: int, file: Path) -> None:
    """With four bits, all matrices have them, the head too."""
    import gguf

    from repotune.export import gguf_file

    kind = gguf.GGMLQuantizationType[f"Q{bits}_0"]
    writer = gguf.GGUFWriter(file, shape.config.architecture)
    gguf_file.add_architecture(writer, shape.config, shape.vocabulary)
    writer.add_tokenizer_model("no_vocab")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[shape.config.architecture.upper()], shape.config.layers)
    for name, array in shape.random_weights().items():
        own_kind = kind if array.ndim == 2 else gguf.GGMLQuantizationType.F32
        blocks = gguf.quantize(array.astype(np.float32), own_kind)
        writer.add_tensor(str(names.get_name(name, (".weight", ".bias"))), blocks, raw_dtype=own_kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def compile_limits(folder: Path) -> ctypes.CDLL:
    setup = runpy.run_path(str(Path(__file__).parents[1] / "setup.py"))
    sources = [Path(__file__).with_name("limits.c"), Path(native.__file__).with_name("threads.c")]
    subprocess.run(setup["compile_command"](fastest_build(), sources, folder / "limits.so"), check=True)
    library = ctypes.CDLL(str(folder / "limits.so"))
    library.multiply_bytes.restype = ctypes.c_double
    return library


def limits(library: ctypes.CDLL, memory: np.ndarray) -> tuple[float, float]:
    """Return the products of bytes in a second, and the bytes read in a second in the best of several ways."""
    started = time.perf_counter()
    rate = library.multiply_bytes(200_000, own_team()) / (time.perf_counter() - started)
    seconds = []
    for streams, prefetched_bytes in product((1, 2, 4), (0, 1024, 4096)):
        started = time.perf_counter()
        for _ in range(4):
            address = ctypes.c_void_p(memory.ctypes.data)
            library.read_memory(address, PROBE_MEGABYTES, streams, prefetched_bytes, own_team())
        seconds.append((time.perf_counter() - started) / 4)
    return rate, memory.nbytes / min(seconds)


def bytes_in_a_step(arrays: Mapping[str, np.ndarray], decoder: KernelDecoder) -> int:
    weights = sum(array.nbytes for name, array in arrays.items() if name not in ("embeddings", "output_rows"))
    return weights + decoder.cache_bytes_per_token * (PROMPT_TOKENS + WRITTEN_TOKENS // 2)


def report(results: dict[str, list[Speeds]], shape: Shape, step_bytes: int) -> None:
    medians = {name: tuple(map(median, zip(*rounds, strict=True))) for name, rounds in results.items()}
    peak_rate, bandwidth = medians.pop("limits")
    print(f"  limits: {peak_rate / 1e9:.0f} billion int8 products a second, {bandwidth / 1e9:.1f} GB/s")
    for name, (reading, writing) in medians.items():
        print(f"  {name}: reads {reading:.1f} tokens a second, writes {writing:.1f}")
    reading, writing = medians.pop("repotune")
    rate_share = reading * shape.cut_down(shape.config.layers, 0).parameters / peak_rate
    bandwidth_share = writing * step_bytes / bandwidth
    print(f"  repotune reaches {rate_share:.0%} of that rate, and {bandwidth_share:.0%} of that bandwidth")
    for column, task in enumerate(("reading", "writing") if medians else ()):
        best = max(medians, key=lambda name: medians[name][column])
        ratios = [ours[column] / peer[column] for ours, peer in zip(results["repotune"], results[best], strict=True)]
        print(f"  {task}: {median(ratios):.2f} times {best}, from {min(ratios):.2f} to {max(ratios):.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", choices=SHAPES)
    parser.add_argument("--bits", type=int, choices=(4, 8), default=8)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--llama-bench")
    parser.add_argument("--ik-llama-bench")
    arguments = parser.parse_args()
    shape = SHAPES[arguments.shapes]
    programs = {"llama.cpp": arguments.llama_bench, "ik_llama.cpp": arguments.ik_llama_bench}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        packing = pack_model(shape.config, shape.random_weights(), fastest_build(), arguments.bits)
        arrays = packed_files.written_and_mapped(folder / "ours", packing)
        decoder = KernelDecoder(shape.config, arrays)
        sides: dict[str, Callable[[], Speeds]] = {
            "limits": partial(limits, compile_limits(folder), np.ones(PROBE_MEGABYTES << 20, np.uint8)),
            "repotune": partial(our_speeds, decoder),
        }
        if any(programs.values()):
            write_gguf(shape, arguments.bits, folder / "peer.gguf")
        for name, program in programs.items():
            for setting in PEER_SETTINGS[name] if program else ():
                sides[" ".join([name, *setting])] = partial(peer_speeds, name, program, folder / "peer.gguf", setting)
        os.sync()  # or the system would write the files out while it is timed
        results = defaultdict(list)
        for _ in range(arguments.rounds):
            for name, measure in sides.items():
                results[name].append(measure())
        print(f"{arguments.shapes}, {arguments.bits} bits, {thread_count()} threads of {processor_name()}")
        report(results, shape, bytes_in_a_step(arrays, decoder))


if __name__ == "__main__":
    main()
