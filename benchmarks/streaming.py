"""Memory while `fit` reads a dataset: the check of every row, and then the shuffled stream of examples.

python benchmarks/streaming.py
"""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

import psutil
import pyarrow
from common import BASE
from pyarrow import parquet

from repotune.core.config.settings import Settings
from repotune.core.corpus.languages import Languages
from repotune.core.model.folders import locate_tokenizer
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.families import with_markers
from repotune.core.prompt.formats import PSM
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.features.datasets.stream import RowStream
from repotune.features.datasets.tables import Tables

LAYOUT = Layout(PSM, "qwen", lead_lines=1, prefix_tokens=512, suffix_tokens=128, retrieved_tokens=0, limit=1024)
ROWS_PER_GROUP = 50_000


def row(number: int) -> dict[str, str]:
    return {"prefix": f"def f{number}(x):\n    y = ", "middle": f"x * {number}", "suffix": "\n"}


def write_jsonl(file: Path, num_rows: int) -> None:
    with file.open("w") as handle:
        handle.writelines(json.dumps(row(number)) + "\n" for number in range(num_rows))


def write_parquet(file: Path, num_rows: int) -> None:
    schema = pyarrow.Table.from_pylist([row(0)]).schema
    with parquet.ParquetWriter(file, schema) as writer:
        for start in range(0, num_rows, ROWS_PER_GROUP):
            numbers = range(start, min(num_rows, start + ROWS_PER_GROUP))
            writer.write_table(pyarrow.Table.from_pylist([row(number) for number in numbers]))


def print_memory(when: str) -> None:
    print(f"{when}: {psutil.Process().memory_info().rss / 1e6:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="half as JSONL, and half as Parquet")
    num_rows = parser.parse_args().rows
    settings = Settings()
    tokenizer, _ = with_markers(Tokenizer.load(locate_tokenizer(BASE)))
    with tempfile.TemporaryDirectory() as scratch:
        jsonl_file = Path(scratch, "rows.jsonl")
        parquet_file = Path(scratch, "rows.parquet")
        write_jsonl(jsonl_file, num_rows // 2)
        write_parquet(parquet_file, num_rows // 2)
        print_memory("before")
        tables = Tables.survey([jsonl_file, parquet_file], settings.corpus, holding_out=True)
        print_memory(f"{tables.rows:,} rows checked")

        stream = RowStream(
            rows=partial(tables.training_rows, Languages()),
            count=tables.rows,
            builder=PromptBuilder(tokenizer, LAYOUT),
            settings=settings.dataset,
            no_lead_share=settings.examples.no_lead_share,
            context_weight=0,
            seed=0,
        )
        milestones = (num_rows // 100, num_rows // 10, num_rows // 2, num_rows)
        for position in range(num_rows):
            stream.examples(position)
            if position + 1 in milestones:
                print_memory(f"{position + 1:,} examples")


if __name__ == "__main__":
    main()
