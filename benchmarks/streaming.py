"""Memory while `fit` reads a dataset: the check of every row, and then the shuffled stream of examples.

python benchmarks/streaming.py
"""

import argparse
import json
import tempfile
from functools import partial
from itertools import islice
from pathlib import Path

import psutil
import pyarrow
from pyarrow import parquet

from repotune.core.config.settings import Settings
from repotune.core.corpus.languages import Languages
from repotune.core.model.folders import locate_tokenizer
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.families import with_markers
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.features.datasets.stream import RowStream
from repotune.features.datasets.tables import Tables


def rows(count: int):
    return ({"prefix": f"def f{n}(x):\n    y = ", "middle": f"x * {n}", "suffix": "\n"} for n in range(count))


def write(file: Path, count: int) -> None:
    if file.suffix == ".jsonl":
        with file.open("w") as handle:
            handle.writelines(json.dumps(row) + "\n" for row in rows(count))
        return
    with parquet.ParquetWriter(file, pyarrow.Table.from_pylist([*rows(1)]).schema) as writer:
        source = rows(count)
        while group := list(islice(source, 50_000)):
            writer.write_table(pyarrow.Table.from_pylist(group))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="half as JSONL, and half as Parquet")
    count, settings = parser.parse_args().rows, Settings()
    tokenizer = with_markers(Tokenizer.load(locate_tokenizer("HuggingFaceTB/SmolLM2-135M")))[0]
    builder = PromptBuilder(tokenizer, Layout("qwen", "prefix_first", 1, 512, 128, 0, 1024))

    def note(when: str) -> None:
        print(f"{when}: {psutil.Process().memory_info().rss / 1e6:.0f} MB", flush=True)

    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, name) for name in ("rows.jsonl", "rows.parquet")]
        for file in files:
            write(file, count // 2)
        note("before")
        tables = Tables.survey(files, settings.corpus, holding_out=True)
        note(f"{tables.rows:,} rows checked")
        rows = partial(tables.training_rows, Languages())
        stream = RowStream(rows, tables.rows, builder, settings.dataset, settings.examples.no_lead_share, 0, 0)
        for position in range(1, count + 1):
            stream.examples(position - 1)
            if position in (count // 100, count // 10, count // 2, count):
                note(f"{position:,} examples")


if __name__ == "__main__":
    main()
