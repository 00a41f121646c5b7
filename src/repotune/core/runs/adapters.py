"""Keeping a generation's adapter whole, by its digest and a spare copy."""

import shutil
from pathlib import Path

from repotune.core import storage
from repotune.core.runs.damage import ADAPTER_WEIGHTS, damage_in_adapter, is_whole, say_remade
from repotune.core.runs.digests import digest_of, record_digests
from repotune.core.runs.generation import RunGeneration


def keep_adapter_whole(generation: RunGeneration) -> Path | None:
    """Repair the adapter from its spare copy, or the copy from the adapter. Return a file that stays damaged."""
    adapter = generation.adapter
    spare = generation.spare_adapter
    has_spare = damage_in_adapter(spare) is None
    if damaged := damage_in_adapter(adapter):
        if not has_spare:
            return damaged
        say_remade(damaged)
        _copy(spare, adapter, [file.name for file in spare.iterdir() if not is_whole(adapter / file.name)])
    record_digests([adapter / ADAPTER_WEIGHTS])
    if not has_spare or digest_of(spare / ADAPTER_WEIGHTS) != digest_of(adapter / ADAPTER_WEIGHTS):
        _copy(adapter, spare, [file.name for file in adapter.iterdir() if file.is_file()])
    return None


def _copy(source: Path, target: Path, names: list[str]) -> None:
    for name in names:
        with storage.atomic(target / name) as scratch:
            shutil.copyfile(source / name, scratch)
    record_digests([target / ADAPTER_WEIGHTS])
