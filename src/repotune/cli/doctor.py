"""`repotune doctor` describes the machine, and can test it."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from repotune.cli import options
from repotune.cli.printing import table

_TOKENS_PER_LINE = 10
_MEMORY_TITLES = {"bytes": "GB", "bytes_with_checkpointing": "with checkpointing", "bytes_in_4bit": "and in 4 bits"}


def doctor(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Say how much of this code ten minutes cover.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Also test training, decoding and export on the device, against the CPU.")
    ] = False,
    choose_base: Annotated[
        bool, typer.Option("--choose-base", help="Time this machine again, and choose the default base anew.")
    ] = False,
    editor: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Find out why an editor gets nothing in this file or folder.")
    ] = None,
    as_json: options.Json = False,
    device: options.Device = None,
    dtype: options.Dtype = None,
    config: options.Config = None,
) -> None:
    """Show the device, optional tools, and which bases would be usable on it."""
    if editor:
        _diagnose_editor(editor, as_json)
        return

    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings
    from repotune.core.corpus.scan import scan
    from repotune.core.extras import has_torch

    settings = read_settings(Settings, config, {"device": device, "dtype": dtype})
    if not (has_torch() or paths or check):
        _examine_light_install(settings.device, choose_base, as_json)
        return

    from repotune.app.doctor import examine

    corpus = scan(paths, settings.corpus) if paths else None
    findings = examine(settings.device, corpus, choose_base)
    if not as_json:
        tables = (_facts_table, _memory_table, _speed_table, _gains_table)
        print(*(make(findings) for make in tables), sep="\n\n", flush=True)
    checks = []
    if check:
        from repotune.app.training.self_test import self_test

        checks = [vars(result) for result in self_test(settings)]
        findings["checks"] = checks
    if as_json:
        print(json.dumps(findings, indent=1))
    elif checks:
        print()
        print(_checks_table(checks))
    if not all(result["passed"] for result in checks):
        raise typer.Exit(1)


def _diagnose_editor(path: Path, as_json: bool) -> None:
    from repotune.app.editors.diagnosis import diagnose

    links = [vars(link) for link in diagnose(path)]
    print(json.dumps({"checks": links}, indent=1) if as_json else _checks_table(links))
    if not all(link["passed"] for link in links):
        raise typer.Exit(1)


def _examine_light_install(device: str, choose_base: bool, as_json: bool) -> None:
    from repotune.app.serving.machine import examine_for_serving
    from repotune.core.extras import how_to_add_training

    findings = examine_for_serving(device, choose_base)
    if as_json:
        print(json.dumps(findings, indent=1))
    else:
        print(_facts_table(findings), f"This install only serves. {how_to_add_training()}", sep="\n\n")


def _facts_table(findings: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {number}" for name, number in findings["versions"].items())
    rows = [("versions", versions), ("system", findings["system"])]
    if "trains_in" in findings:
        speed = f"at {findings['gigaflops']:,} GFLOP/s"
        rows.append(("device", _device_text(findings)))
        rows.append(("dtype", f"{findings['dtype']}, {speed}; by default fit trains in {findings['trains_in']}"))
    rows.append(("int8 kernel", _kernel_text(findings)))
    rows += [(name, path or "not installed (optional)") for name, path in findings.get("extras", {}).items()]
    rows += [("default base", findings["default_base"]), ("", findings["why_default_base"])]
    rows.append(("editors", "if one gets no suggestions, run `repotune doctor --editor FILE`"))
    return table(rows, text_columns=2)


def _threads_text(count: int) -> str:
    return "1 thread" if count == 1 else f"{count} threads"


def _device_text(findings: dict[str, Any]) -> str:
    description = findings["device_name"] or _threads_text(findings["threads"])
    return f"{findings['device']}, {description}, {_gigabytes(findings['free_bytes'])} GB of memory free"


def _kernel_text(findings: dict[str, Any]) -> str:
    kernel: str | None = findings["cpu_kernel"]
    if not kernel:
        return f"none, so the CPU is slow: {findings['why_no_cpu_kernel']}"
    return f"{kernel}, on {_threads_text(findings['cpu_kernel_threads'])}"


def _memory_table(findings: dict[str, Any]) -> str:
    rows = [["training (estimated)", "fits", *_MEMORY_TITLES.values()]]
    for name, base in findings["bases"].items():
        sizes = [_gigabytes(base[key]) for key in _MEMORY_TITLES]
        rows.append([name, base["fits"], *sizes])
    return table(rows, text_columns=2)


def _speed_table(findings: dict[str, Any]) -> str:
    rows = [["speed (estimated)", "a suggestion", "in a new place", "ten minutes learn"]]
    for name, base in findings["bases"].items():
        rows.append([name, f"{base['suggestion_seconds']:.2f} s", f"{base['cold_seconds']:.1f} s", _learned_text(base)])
    return table(rows)


def _gains_table(findings: dict[str, Any]) -> str:
    from repotune.evaluate.curve import MEASURED_BASE, MOST_MEASURED_TOKENS

    rows = [[f"training {MEASURED_BASE}", "reads about", "estimated gain in exact match"]]
    for gain in findings["expected_gains"]:
        beyond = ", as far as measured" if gain["tokens"] > MOST_MEASURED_TOKENS else ""
        tokens = f"{round(gain['tokens'], -3):,} tokens"
        rows.append([f"for {gain['minutes']} minutes", tokens, f"{gain['points']:+.1f} points{beyond}"])
    return table(rows, text_columns=3)


def _learned_text(base: dict[str, Any]) -> str:
    """Return how much ten minutes of training cover: a share of the user's code, or else a number of lines."""
    share = base.get("share_in_ten_minutes")
    if share is not None:
        return f"{share:.0%} of the code"
    num_lines = round(base["tokens_in_ten_minutes"] / _TOKENS_PER_LINE, -2)
    return f"{num_lines:,.0f} lines"


def _checks_table(checks: list[dict[str, Any]]) -> str:
    rows = [(result["name"], "ok" if result["passed"] else "FAILED", result["detail"]) for result in checks]
    return table(rows, text_columns=3)


def _gigabytes(num_bytes: float) -> str:
    return f"{num_bytes / 1e9:.1f}"
