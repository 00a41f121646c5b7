"""How fast is the live index of a million lines built, reopened, searched and updated?

python benchmarks/indexing.py
"""

import argparse
import os
import resource
import shutil
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random

import numpy as np
from common import BASE, peak_bytes

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.document import Hole
from repotune.core.model.folders import locate_tokenizer
from repotune.core.prompt.context.cursor_context import CursorContext
from repotune.core.prompt.context.reach import ReachFinder
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.serve.tree_index import TreeIndex

FOLDERS = 50
SEARCHED_FILES = 100
MIN_SEARCHED_BYTES = 5000
COUNTED_TOKENS = 10  # before each cursor
COUNTED_CHARACTERS = 400  # more than the longest n-gram spans


def copy_installed_code(target: Path, wanted_lines: int) -> list[Path]:
    """Copy Python files of the installed packages, and return the copies."""
    files = sorted(Path(sysconfig.get_path("purelib")).rglob("*.py"))
    copies = []
    num_lines = 0
    for number, file in enumerate(Random(0).sample(files, len(files))):
        copy = target / str(number % FOLDERS) / f"file_{number}.py"
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(file, copy)
        copies.append(copy)
        num_lines += file.read_bytes().count(b"\n")
        if num_lines >= wanted_lines:
            break
    print(f"{num_lines:,} lines in {len(copies):,} files")
    return copies


@contextmanager
def timed(title: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    print(f"{title}: {time.perf_counter() - started:.2f} s")


def open_index(root: Path, tokenizer: Tokenizer) -> TreeIndex:
    tree = TreeIndex([root], CorpusSettings(), tokenizer)
    tree.open()
    return tree


def time_searches(tree: TreeIndex, tokenizer: Tokenizer, root: Path, files: list[Path]) -> None:
    finder = ReachFinder(tokenizer)
    line_seconds = []
    token_seconds = []
    long_files = [file for file in files if file.stat().st_size > MIN_SEARCHED_BYTES]
    for file in long_files[:SEARCHED_FILES]:
        text = file.read_text(errors="replace")
        cursor = len(text) // 2
        hole = Hole(text, cursor, cursor, file.relative_to(root).as_posix())
        started = time.perf_counter()
        counter = CursorContext(tokenizer, finder.find(hole, tree.index)).counter
        line_seconds.append(time.perf_counter() - started)
        ids = tokenizer.encode(hole.prefix[-COUNTED_CHARACTERS:])
        for end in range(len(ids) - COUNTED_TOKENS, len(ids)):
            started = time.perf_counter()
            counter.followers(ids[:end], 0)
            token_seconds.append(time.perf_counter() - started)
    print(f"a line's search, median: {1000 * np.median(line_seconds):.0f} ms")
    print(f"a token's counts, median: {1000 * np.median(token_seconds):.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    arguments = parser.parse_args()
    tokenizer = Tokenizer.load(locate_tokenizer(BASE))
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        root = Path(folder).resolve()
        files = copy_installed_code(root, arguments.lines)
        with timed("build"):
            open_index(root, tokenizer)
        print(f"peak memory of the process: {peak_bytes(resource.getrusage(resource.RUSAGE_SELF)) / 1e9:.2f} GB")
        with timed("reopen"):
            tree = open_index(root, tokenizer)
        time_searches(tree, tokenizer, root, files)
        files[0].write_text("def just_saved():\n    pass\n")
        with timed("update after a save"):
            tree.refresh(files[:1])


if __name__ == "__main__":
    main()
