"""Sharding against the bare tokenizer's batch speed, and its memory at ten times the corpus.

The peer gets texts that are in memory already, uses every core, and keeps nothing. We read, decode and check the
files, mask secrets, start the workers, and write the shards.

python benchmarks/sharding.py path/to/code out/tokenize/tokenizer.json
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import tokenizers
import yaml

from repotune.core.corpus.document import Skip
from repotune.core.corpus.languages import Languages
from repotune.features.pretrain.dataset import Dataset, clean

BATCH_TEXTS = 512
COPIES = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("code")
    parser.add_argument("tokenizer", type=Path)
    parser.add_argument("--megabytes", type=float, default=12, help="the size of the small corpus")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        small = Path(scratch, "small")
        large = Path(scratch, "large")
        texts, small_bytes = copy_sample(arguments.code, small, arguments.megabytes * 1e6)
        for copy in range(COPIES):  # the same files again, so that only the amount differs
            shutil.copytree(small, large / str(copy))
        _, small_peak = shard(small, arguments.tokenizer)
        seconds, large_peak = shard(large, arguments.tokenizer)

    megabytes = COPIES * small_bytes / 1e6
    ours = megabytes / seconds
    bare = megabytes / bare_seconds(texts * COPIES, arguments.tokenizer)
    print(f"{megabytes:.0f} MB at {ours:.2f} MB/s against {bare:.2f} bare: {ours / bare:.0%}")
    print(f"peak memory of all processes: {small_peak:.0f} MB, and {large_peak:.0f} MB at ten times the corpus")


def copy_sample(code: str, folder: Path, wanted_bytes: float) -> tuple[list[str], int]:
    """Copy random usable Python files into a new folder. Return their clean texts, and their bytes."""
    folder.mkdir()
    languages = Languages()
    texts = []
    num_bytes = 0
    for item in Dataset([code], ["*.py"]).items(seed=0):
        document = clean(item, languages)
        if not isinstance(document, Skip):
            texts.append(document.text)
            num_bytes += (folder / f"{len(texts)}.py").write_bytes(item.file.read_bytes())
        if num_bytes > wanted_bytes:
            break
    return texts, num_bytes


def bare_seconds(texts: list[str], tokenizer_file: Path) -> float:
    tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer_file))
    started = time.perf_counter()
    for start in range(0, len(texts), BATCH_TEXTS):
        tokenizer.encode_batch_fast(texts[start : start + BATCH_TEXTS], add_special_tokens=False)
    return time.perf_counter() - started


def shard(corpus: Path, tokenizer: Path) -> tuple[float, float]:
    """Return the seconds and the peak megabytes of the whole `tokenize` command."""
    config = corpus.with_suffix(".yaml")
    paths = {"dataset_path": corpus, "tok_file": tokenizer, "dataset_dir": corpus.with_suffix(".shards")}
    config.write_text(yaml.safe_dump({"tokenize": {key: str(path) for key, path in paths.items()}}))
    command = [sys.executable, "-m", "repotune", "tokenize", "-c", config, "--keep-tokenizer"]
    peak_bytes = 0
    started = time.perf_counter()
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in family))
        time.sleep(0.25)
    if process.returncode:
        raise SystemExit("tokenize failed")
    return time.perf_counter() - started, peak_bytes / 1e6


if __name__ == "__main__":
    main()
