"""Does cost grow in proportion? Each task is measured at a usual size, and at ten times that.

Each measurement has a process of its own, and follows a run at a tenth of the usual size, which fills what is cached.
Memory is the most that the process grows by. The model is scripted, so its own work is left out. This needs Linux.

python benchmarks/scaling.py [TASK...]
"""

import argparse
import ctypes
import gc
import json
import multiprocessing
import os
import re
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import Any

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import asyncio

from lsprotocol import types
from pygls.workspace import Workspace
from scripted import believing, rewriting
from serving import editor_server, running, service_for

from repotune.core.config.sections import CorpusSettings
from repotune.core.config.settings import Settings
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import scan
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.formats import PSM
from repotune.core.prompt.layout import Layout
from repotune.features.datasets.stream import RowStream
from repotune.features.datasets.tables import Tables
from repotune.serve.tree_index import TreeIndex

FILE_CHARACTERS = 10_000
MAX_LINE_CHARACTERS = 200
MAX_CODE_CHARACTERS = 11_000_000
SENT_FILE_CHARACTERS = 2000
NUM_VERSIONS = 8
ROW_CHARACTERS = 900
LAYOUT = Layout(PSM, "qwen", lead_lines=1, prefix_tokens=512, suffix_tokens=128, retrieved_tokens=0, limit=1024)

Work = Iterator[Callable[[], object]]
"""A task prepares its input, and yields the work that is measured."""


@cache
def installed_code() -> str:
    """Return a seeded sample of the Python that is installed beside repotune, without what a scan would skip."""
    files = sorted(Path(sysconfig.get_path("purelib")).rglob("*.py"))
    Random(0).shuffle(files)
    texts = []
    num_characters = 0
    while files and num_characters < MAX_CODE_CHARACTERS:
        text = files.pop().read_text(errors="replace")
        is_generated = "generated" in text.lower() or "do not edit" in text.lower()
        if text.isascii() and not is_generated and max(map(len, text.split("\n"))) < MAX_LINE_CHARACTERS:
            texts.append(text)
            num_characters += len(text)
    return "".join(texts)


def pieces(count: int, num_characters: int) -> list[str]:
    """Return different stretches of code. They start where no other count's do, so that no cache knows them."""
    start = count * num_characters // 20
    code = installed_code()[start : start + count * num_characters]
    return [code[offset : offset + num_characters] for offset in range(0, len(code), num_characters)]


def code_of(num_characters: int) -> str:
    return pieces(1, num_characters)[0]


def write_tree(folder: Path, num_files: int) -> None:
    for number, text in enumerate(pieces(num_files, FILE_CHARACTERS)):
        (folder / f"{number}.py").write_text(text)


def open_index(folder: Path) -> Callable[[], object]:
    return TreeIndex([folder], CorpusSettings(), believing("x").builder.tokenizer).open


def scanning(folder: Path, num_files: int) -> Work:
    write_tree(folder, num_files)
    yield partial(scan, [folder], CorpusSettings())


def indexing(folder: Path, num_files: int) -> Work:
    write_tree(folder, num_files)
    yield open_index(folder)


def long_file(folder: Path, num_characters: int) -> Work:
    (folder / "long.py").write_text(code_of(num_characters))
    index = open_index(folder)
    yield lambda: (scan([folder], CorpusSettings()), index())


def posting(route: str, body: dict[str, Any]) -> Work:
    with running(service_for(rewriting(lambda region, _: region))) as client:
        client.get("/health")
        yield lambda: client.post(route, json=body).raise_for_status()


def prefix(_: Path, num_characters: int) -> Work:
    yield from posting("/infill", {"input_prefix": code_of(num_characters), "input_suffix": "\n"})


def input_extra(_: Path, num_files: int) -> Work:
    texts = pieces(num_files, SENT_FILE_CHARACTERS)
    files = [{"filename": f"{number}.py", "text": text} for number, text in enumerate(texts)]
    yield from posting("/infill", {"input_prefix": "total = ", "input_suffix": "\n", "input_extra": files})


def formatted(_: Path, num_files: int) -> Work:
    texts = pieces(num_files, SENT_FILE_CHARACTERS)
    files = "".join(f"<|file_sep|>{number}.py\n{text}" for number, text in enumerate(texts))
    hole = f"<|file_sep|>a.py\n<|fim_prefix|>{''.join(texts)}<|fim_suffix|>\n<|fim_middle|>"
    yield from posting("/completion", {"prompt": files + hole})


def versions(_: Path, num_characters: int) -> Work:
    lines = code_of(num_characters).splitlines(keepends=True)
    random = Random(0)
    earlier = []
    for number in range(NUM_VERSIONS):
        earlier.append("".join(lines))
        for place in random.sample(range(len(lines)), 2):
            lines[place] = f"changed = {number}\n"
    middle = len(lines) // 2
    body = {"input_prefix": "".join(lines[:middle]), "input_suffix": "".join(lines[middle:]), "earlier": earlier}
    yield from posting("/edit", body)


def lsp_buffer(folder: Path, num_characters: int) -> Work:
    text = code_of(num_characters)
    uri = (folder / "a.py").as_uri()
    service = service_for(believing("x"))
    server = editor_server(service)
    server.protocol._workspace = Workspace(folder.as_uri())
    server.workspace.put_text_document(types.TextDocumentItem(uri, "python", 1, text))

    async def suggest() -> None:
        cursor = server.cursor_at(uri, types.Position(text.count("\n") // 2, 0))
        await server.suggest(uri, cursor)
        assert cursor, server.last_outcome

    yield lambda: asyncio.run(suggest())
    service.close()


def rows(folder: Path, num_rows: int) -> Work:
    file = folder / "rows.jsonl"
    with file.open("w") as handle:
        for text in pieces(num_rows, ROW_CHARACTERS):
            print(json.dumps({"prefix": text[:-200], "middle": text[-200:-150], "suffix": text[-150:]}), file=handle)
    settings = Settings()
    builder = PromptBuilder(believing("x").builder.tokenizer, LAYOUT)

    def read() -> None:
        tables = Tables.survey([file], settings.corpus, holding_out=True)
        training_rows = partial(tables.training_rows, Languages())
        stream = RowStream(training_rows, tables.num_training_rows, builder, settings.dataset, 0, 0, seed=0)
        for position in range(tables.num_training_rows):
            stream.examples(position)

    yield read


# Each task has its usual size, and the unit of that.
TASKS = {
    scanning: (100, "files of 10 kB"),
    indexing: (100, "files of 10 kB"),
    long_file: (90_000, "characters"),
    prefix: (150_000, "characters"),
    input_extra: (12, "files of 2 kB"),
    formatted: (12, "files of 2 kB, and a prefix as long"),
    versions: (20_000, f"characters in each of {NUM_VERSIONS}"),
    lsp_buffer: (400_000, "characters"),
    rows: (500, "rows"),
}


def status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure_once(task: Callable[[Path, int], Work], size: int) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder, contextmanager(task)(Path(folder), size) as work:
        ctypes.CDLL(None).malloc_trim(0)  # memory that was freed and kept would hide the growth
        Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
        bytes_before = status_bytes("VmRSS")
        started = time.process_time()
        work()
        return time.process_time() - started, status_bytes("VmHWM") - bytes_before


def measure(task: Callable[[Path, int], Work], factor: int) -> tuple[float, int]:
    """Return the CPU seconds and the bytes that a task takes at a multiple of its usual size."""
    usual_size, _ = TASKS[task]
    with tempfile.TemporaryDirectory() as cache_folder:
        os.environ["XDG_CACHE_HOME"] = cache_folder
        measure_once(task, usual_size // 10)
        return measure_once(task, factor * usual_size)


def main() -> None:
    by_name = {task.__name__: task for task in TASKS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(by_name), help=", ".join(by_name))
    names = parser.parse_args().tasks
    os.environ.update(TOKENIZERS_PARALLELISM="false")
    installed_code()
    gc.freeze()
    print("| Task | Usual size | CPU ms | At ten times | Peak MB | At ten times |\n|---|---|---|---|---|---|")
    for name in names:
        times = []
        peaks = []
        for factor in (1, 10):
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
                seconds, num_bytes = process.submit(measure, by_name[name], factor).result()
            times.append(f"{1000 * seconds:,.0f}")
            peaks.append(f"{num_bytes / 1e6:.1f}")
        size, unit = TASKS[by_name[name]]
        print(f"| {name} | {size:,} {unit} | {' | '.join(times + peaks)} |", flush=True)


if __name__ == "__main__":
    main()
