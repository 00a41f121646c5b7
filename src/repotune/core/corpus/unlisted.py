"""Judging a file whose name does not say what language it is in."""

import re
from pathlib import PurePosixPath

_SAMPLE = 20_000  # characters
_PLAIN_WORD = re.compile(r"""[("']?[^\W\d_]+(?:['’-][^\W\d_]+)*[)"']?[.,:;!?]?""")
_IDEOGRAPH = re.compile("[\u3000-\u9fff]")
_MARKUP_OR_JSON = re.compile(r'\s*(?:<\?xml|<!DOCTYPE|<[\w:.]+[^<>]*\sxmlns|(?:\[\s*)?\{\s*"[^"\n]*"\s*:)')


def interpreter_of(text: str) -> str | None:
    """The program that a `#!` line names, without its version: `python` for `#!/usr/bin/env -S python3.12 -u`."""
    if not re.match(r"#! ?/", text):
        return None
    programs = (PurePosixPath(word).name for word in text[2:200].partition("\n")[0].split())
    named = (name for name in programs if name != "env" and not name.startswith("-") and "=" not in name)
    return next(named, "").rstrip("0123456789.")


def is_prose_or_data(text: str) -> bool:
    middle = max(0, len(text) - _SAMPLE) // 2  # past any licence at the top
    sample = text[middle : middle + _SAMPLE]
    words, lines = sample.split(), [line for line in sample.split("\n") if line.strip()]
    visible = "".join(words)
    is_data = _MARKUP_OR_JSON.match(text[:_SAMPLE]) or sum(map(str.isdigit, visible)) > 0.3 * len(visible)
    is_blob = len(visible) > 40 * len(words)
    # Languages such as COBOL are all plain words too, but have few to a line.
    plain = sum(_PLAIN_WORD.fullmatch(word) is not None for word in words)
    is_prose = plain > 0.8 * len(words) and len(words) > 7 * len(lines)
    return bool(is_data or is_blob or is_prose or len(_IDEOGRAPH.findall(sample)) > 0.5 * len(visible))
