"""The `repotune tokenize` command."""

from typing import Annotated

import typer

from repotune.cli import options
from repotune.cli.printing import table


def tokenize(
    config: options.Config = None,
    preset: options.Preset = None,
    data: Annotated[
        list[str] | None, typer.Option(help="A folder, a JSONL or Parquet file, or a hub dataset. Repeatable.")
    ] = None,
    glob: Annotated[list[str] | None, typer.Option(help="Read only files that match. Repeatable.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Replace the tokenizer and the shards.")] = False,
    keep_tokenizer: Annotated[bool, typer.Option("--keep-tokenizer", help="Shard with tok_file as it is.")] = False,
) -> None:
    """Train a tokenizer on a corpus, and write the corpus as token shards. The same command again resumes."""
    from repotune.features.pretrain.params import read_params

    params = read_params(preset, config, {"tokenize.dataset_path": data or None, "tokenize.glob_pattern": glob or None})

    # This import is slow, so it waits until the params are known to be valid.
    from repotune.features.pretrain import tokenizing

    manifest = tokenizing.tokenize(params, fresh, keep_tokenizer)
    source = f"{manifest.documents:,} documents ({manifest.text_bytes / 1e6:,.1f} MB)"
    rows = [
        ("tokenizer", params.tokenize.tok_file),
        ("shards", params.tokenize.dataset_dir),
        ("", f"{manifest.tokens:,} tokens as {manifest.dtype}, from {source}"),
    ]
    if manifest.skipped:
        rows.append(("skipped", ", ".join(f"{count:,} {reason}" for reason, count in manifest.skipped.items())))
    print(table(rows, text_columns=2))
    if manifest.report:
        comparison = [(name, f"{bytes_per_token:.2f}") for name, bytes_per_token in manifest.report.items()]
        print()
        print(table([("held-out code", "bytes per token"), *comparison]))
