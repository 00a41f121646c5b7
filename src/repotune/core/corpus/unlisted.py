"""Judging a file whose name does not say what language it is in."""

import re
from pathlib import PurePosixPath

_SAMPLE_CHARACTERS = 20_000
_SHEBANG_CHARACTERS = 200
_DATA_DIGIT_SHARE = 0.3
_BLOB_CHARACTERS_PER_WORD = 40
_PROSE_PLAIN_WORD_SHARE = 0.8
_PROSE_WORDS_PER_LINE = 7
_PROSE_IDEOGRAPH_SHARE = 0.5

_PLAIN_WORD = re.compile(r"""[("']?[^\W\d_]+(?:['’-][^\W\d_]+)*[)"']?[.,:;!?]?""")
_IDEOGRAPH = re.compile("[\u3000-\u9fff]")
_MARKUP_OR_JSON = re.compile(r'\s*(?:<\?xml|<!DOCTYPE|<[\w:.]+[^<>]*\sxmlns|(?:\[\s*)?\{\s*"[^"\n]*"\s*:)')


def interpreter_of(text: str) -> str | None:
    """Return the program on a `#!` line without its version, as `python` for `#!/usr/bin/env -S python3.12 -u`."""
    if not re.match(r"#! ?/", text):
        return None
    command = text[len("#!") : _SHEBANG_CHARACTERS].partition("\n")[0]
    for word in command.split():
        name = PurePosixPath(word).name
        if name != "env" and not name.startswith("-") and "=" not in name:
            return name.rstrip("0123456789.")
    return ""


def is_prose_or_data(text: str) -> bool:
    if _MARKUP_OR_JSON.match(text[:_SAMPLE_CHARACTERS]):
        return True
    start = max(0, len(text) - _SAMPLE_CHARACTERS) // 2  # past any licence at the top
    sample = text[start : start + _SAMPLE_CHARACTERS]
    return _is_data(sample) or _is_prose(sample)


def _is_data(sample: str) -> bool:
    words = sample.split()
    visible = "".join(words)
    digits = list(filter(str.isdigit, visible))
    return len(digits) > _DATA_DIGIT_SHARE * len(visible) or len(visible) > _BLOB_CHARACTERS_PER_WORD * len(words)


def _is_prose(sample: str) -> bool:
    words = sample.split()
    if len(_IDEOGRAPH.findall(sample)) > _PROSE_IDEOGRAPH_SHARE * len("".join(words)):
        return True
    # Languages such as COBOL are all plain words too, but have few to a line.
    lines = [line for line in sample.split("\n") if line.strip()]
    plain_words = list(filter(_PLAIN_WORD.fullmatch, words))
    return len(plain_words) > _PROSE_PLAIN_WORD_SHARE * len(words) and len(words) > _PROSE_WORDS_PER_LINE * len(lines)
