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


def copy_lines(target: Path, wanted: int) -> list[Path]:
    """Python files of the installed packages."""
    packages, copies, lines = Path(sysconfig.get_path("purelib")), [], 0
    files = sorted(packages.rglob("*.py"))
    for number, file in enumerate(Random(0).sample(files, len(files))):
        (folder := target / str(number % 50)).mkdir(exist_ok=True)
        copies.append(Path(shutil.copy(file, folder / f"file_{number}.py")))
        if (lines := lines + file.read_bytes().count(b"\n")) >= wanted:
            break
    print(f"{lines:,} lines in {len(copies):,} files")
    return copies


def timed(title: str, work):
    started, result = time.perf_counter(), work()
    print(f"{title}: {time.perf_counter() - started:.2f} s")
    return result


def opened(root: Path, tokenizer: Tokenizer) -> TreeIndex:
    tree = TreeIndex([root], CorpusSettings(), tokenizer)
    tree.open()
    return tree


def search(tree: TreeIndex, tokenizer: Tokenizer, root: Path, files: list[Path]) -> None:
    finder, by_line, by_token = ReachFinder(tokenizer), [], []
    for file in [file for file in files if file.stat().st_size > 5000][:100]:
        text = file.read_text(errors="replace")
        hole = Hole(text, len(text) // 2, len(text) // 2, file.relative_to(root).as_posix())
        started = time.perf_counter()
        counter = CursorContext(tokenizer, finder.find(hole, tree.index)).counter
        by_line.append(time.perf_counter() - started)
        ids = tokenizer.encode(hole.prefix[-400:])
        for end in range(len(ids) - 10, len(ids)):
            started = time.perf_counter()
            counter.followers(ids[:end], 0)
            by_token.append(time.perf_counter() - started)
    print(f"a line's search, median: {1000 * np.median(by_line):.0f} ms")
    print(f"a token's counts, median: {1000 * np.median(by_token):.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    arguments = parser.parse_args()
    tokenizer = Tokenizer.load(locate_tokenizer(BASE))
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        root, os.environ["XDG_CACHE_HOME"] = Path(folder).resolve(), cache
        files = copy_lines(root, arguments.lines)
        timed("build", lambda: opened(root, tokenizer))
        print(f"peak memory of the process: {peak_bytes(resource.getrusage(resource.RUSAGE_SELF)) / 1e9:.2f} GB")
        tree = timed("reopen", lambda: opened(root, tokenizer))
        search(tree, tokenizer, root, files)
        files[0].write_text("def just_saved():\n    pass\n")
        timed("update after a save", lambda: tree.refresh(files[:1]))


if __name__ == "__main__":
    main()
