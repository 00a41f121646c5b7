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

BATCH = 512


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("code")
    parser.add_argument("tokenizer", type=Path)
    parser.add_argument("--megabytes", type=float, default=12, help="of the small corpus")
    arguments = parser.parse_args()
    texts, size, languages = [], 0, Languages()
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        small.mkdir()
        for item in Dataset([arguments.code], ["*.py"]).items(seed=0):
            if not isinstance(document := clean(item, languages), Skip):
                texts.append(document.text)
                size += (small / f"{len(texts)}.py").write_bytes(item.file.read_bytes())
            if size > arguments.megabytes * 1e6:
                break
        for copy in range(10):  # the same files again, so that only the amount differs
            shutil.copytree(small, large / str(copy))
        peaks = [shard(corpus, arguments.tokenizer) for corpus in (small, large)]

    tokenizer, texts = tokenizers.Tokenizer.from_file(str(arguments.tokenizer)), texts * 10
    started = time.perf_counter()
    for start in range(0, len(texts), BATCH):
        tokenizer.encode_batch_fast(texts[start : start + BATCH], add_special_tokens=False)
    bare, ours = 10 * size / 1e6 / (time.perf_counter() - started), 10 * size / 1e6 / peaks[1][0]
    print(f"{10 * size / 1e6:.0f} MB at {ours:.2f} MB/s against {bare:.2f} bare: {ours / bare:.0%}")
    print(f"peak memory of all processes: {peaks[0][1]:.0f} MB, and {peaks[1][1]:.0f} MB at ten times the corpus")


def shard(corpus: Path, tokenizer: Path) -> tuple[float, float]:
    """The whole command's seconds and peak megabytes."""
    config = corpus.with_suffix(".yaml")
    paths = {"dataset_path": corpus, "tok_file": tokenizer, "dataset_dir": corpus.with_suffix(".shards")}
    config.write_text(yaml.safe_dump({"tokenize": {key: str(path) for key, path in paths.items()}}))
    command = [sys.executable, "-m", "repotune", "tokenize", "-c", config, "--keep-tokenizer"]
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(member.memory_info().rss for member in (process, *process.children(recursive=True))))
        time.sleep(0.25)
    if process.returncode:
        raise SystemExit("tokenize failed")
    return time.perf_counter() - started, peak / 1e6


if __name__ == "__main__":
    main()
