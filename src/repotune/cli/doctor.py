"""`repotune doctor`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from repotune.cli import options
from repotune.cli.printing import table


def doctor(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Say how much of this code ten minutes cover.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Also test training, decoding and export on the device, against the CPU.")
    ] = False,
    as_json: options.Json = False,
    device: options.Device = None,
    dtype: options.Dtype = None,
    config: options.Config = None,
) -> None:
    """Show the device, optional tools, and which bases would be usable on it."""
    from repotune.app.doctor import examine
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings
    from repotune.core.corpus.scan import scan

    settings = read_settings(Settings, config, {"device": device, "dtype": dtype})
    found = examine(settings.device, scan(paths, settings.corpus) if paths else None)
    if not as_json:
        print(_facts(found), _memory(found), _speed(found), sep="\n\n", flush=True)
    checks = []
    if check:
        from repotune.app.self_test import self_test

        checks = found["checks"] = [vars(result) for result in self_test(settings)]
    if as_json:
        print(json.dumps(found, indent=1))
    elif checks:
        rows = [(result["name"], "ok" if result["passed"] else "FAILED", result["detail"]) for result in checks]
        print("", table(rows, text_columns=3), sep="\n")
    if not all(result["passed"] for result in checks):
        raise typer.Exit(1)


def _facts(found: dict[str, Any]) -> str:
    kernel = found["cpu_kernel"] or f"none, so the CPU is slow: {found['why_no_cpu_kernel']}"
    if found["cpu_kernel"] and not found["cpu_kernel_is_threaded"]:
        kernel += ", on one thread, since its compiler had no OpenMP"
    threads = "1 thread" if found["threads"] == 1 else f"{found['threads']} threads"
    facts = [
        ("versions", ", ".join(f"{name} {number}" for name, number in found["versions"].items())),
        ("system", found["system"]),
        (
            "device",
            f"{found['device']}, {found['device_name'] or threads}, {found['free_bytes'] / 1e9:.1f} GB of memory free",
        ),
        (
            "dtype",
            f"{found['dtype']}, at {found['gigaflops']:,} GFLOP/s; by default fit trains in {found['trains_in']}",
        ),
        ("int8 kernel", kernel),
        *((name, path or "not installed (optional)") for name, path in found["extras"].items()),
        ("default base", found["default_base"]),
    ]
    return table(facts, text_columns=2)


def _memory(found: dict[str, Any]) -> str:
    columns = {"bytes": "GB", "bytes_with_checkpointing": "with checkpointing", "bytes_in_4bit": "and in 4 bits"}
    rows = [
        (name, base["fits"], *(f"{base[key] / 1e9:.1f}" for key in columns)) for name, base in found["bases"].items()
    ]
    return table([("training (estimated)", "fits", *columns.values()), *rows], text_columns=2)


def _speed(found: dict[str, Any]) -> str:
    def learned(base: dict[str, Any]) -> str:
        share = base.get("share_in_ten_minutes")
        return (
            f"{round(base['tokens_in_ten_minutes'] / 10, -2):,.0f} lines"
            if share is None
            else f"{share:.0%} of the code"
        )

    rows = [
        (name, f"{base['suggestion_seconds']:.2f} s", f"{base['cold_seconds']:.1f} s", learned(base))
        for name, base in found["bases"].items()
    ]
    return table([("speed (estimated)", "a suggestion", "in a new place", "ten minutes learn"), *rows])
