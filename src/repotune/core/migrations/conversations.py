"""Matching the conversations that a `dataset.json.gz` of version 1 held out to those of the dataset.

Version 1 knew a held-out conversation only as it was masked then, and at first took the dataset's fingerprint after
masking too. Neither can be converted without the dataset, so this upgrade waits until `fit` is given it again.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from repotune.core.migrations.formats import RUN, TABLES
from repotune.core.progress import log
from repotune.core.storage import Json

_MASK = "REDACTED"

RawRow = tuple[str, Sequence[tuple[str, str]]]
"""A row's key before masking, and the role and the text of each of its messages."""


def match_conversations(generation: Path, today: Json, rows: Iterable[RawRow]) -> None:
    """Store today's fingerprint and raw keys in a generation, if `rows` are the dataset that it was made from."""
    file = generation / "dataset.json.gz"
    old = TABLES.read_as_stored(file)
    if old["format_version"] > 1 or not old["has_chats"]:
        return
    if old["fingerprint"] != today["fingerprint"] and not _may_differ_by_masks(old, today):
        return
    raw_keys = _raw_keys(old, rows)
    if raw_keys is None:
        return
    if old["fingerprint"] != today["fingerprint"]:
        log.warning(
            "The run knows its conversations only as they were masked then. Their number and the held-out ones are the "
            "same, so it goes on. If you have edited others, add --fresh."
        )
    record = RUN.read(generation / "generation.json")
    record["fingerprints"]["dataset"] = today["fingerprint"]
    for name in ("generation.json", ".generation.json.spare"):
        RUN.write(generation / name, record)
    # This file is written last, since its version says whether the work is done.
    TABLES.write(file, TABLES.upgraded(old) | {"fingerprint": today["fingerprint"], "held_out_raw_keys": raw_keys})


def _may_differ_by_masks(old: Json, today: Json) -> bool:
    if old.get("fingerprint_is_unmasked"):
        return False
    return all(old[key] == today[key] for key in ("rows", "has_holes", "hub_names"))


def _raw_keys(old: Json, rows: Iterable[RawRow]) -> list[str] | None:
    """Return the raw keys of the held-out rows, or None if the dataset lacks one of them."""
    held_out = dict(zip(old["held_out_keys"], chain(*old["held_out"].values()), strict=True))
    masked = {
        key: row["messages"]
        for key, row in held_out.items()
        if any(_MASK in message["content"] for message in row["messages"])
    }
    unmatched = set(held_out)
    raw_keys = []
    for raw_key, messages in rows:
        matches = {key for key, stored in masked.items() if _is_masked_conversation(stored, messages)}
        if matches or raw_key in held_out:
            raw_keys.append(raw_key)
            unmatched -= {raw_key, *matches}
    return None if unmatched else raw_keys


def _is_masked_conversation(stored: Sequence[Json], messages: Sequence[tuple[str, str]]) -> bool:
    if len(stored) != len(messages):
        return False
    pairs = zip(stored, messages, strict=True)
    return all(old["role"] == role and _is_masked_text(old["content"], text) for old, (role, text) in pairs)


def _is_masked_text(masked: str, text: str) -> bool:
    """Return whether some rules for masking could make `masked` of `text`."""
    if _MASK not in masked:
        return masked == text
    head, *between, tail = masked.split(_MASK)
    if not text.startswith(head):
        return False
    matched = len(head)
    for piece in between:
        found = text.find(piece, matched)
        if found < 0:
            return False
        matched = found + len(piece)
    return text.endswith(tail, matched)
