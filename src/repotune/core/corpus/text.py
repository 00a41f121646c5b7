"""A file's bytes as text with LF line ends and no BOM."""

import codecs
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress

import chardet
from chardet.registry import lookup_encoding

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.document import UNKNOWN_ENCODING

ENCODINGS = CorpusSettings().encodings

# UTF-32 first: its little-endian BOM starts with UTF-16's.
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CODING_LINE = re.compile(rb"(?:[^\n]*\n)??[ \t]*#[^\n]*?coding[:=][ \t]*([-\w.]+)")
_CONTROL_BYTES = bytes(set(range(32)) - set(b"\t\n\r\f\v\x1b"))
_MIN_TEXT_SHARE = 0.98  # of the bytes; the rest may be control bytes
_CODING_LINE_BYTES = 512
_LATIN_ENCODINGS = ("cp1252", "cp1250", "cp1254")
_COMMON_ENCODINGS = (*_LATIN_ENCODINGS, "cp1251", "koi8-r", "cp1253", "gb18030", "big5", "cp932", "cp949")
# A few letters, as in `# äöü`, give every encoding a confidence near zero. These settle such cases.
_LISTED_HEAD_START = 0.01
_LATIN_HEAD_START = 0.08
_WORD_IN_ANOTHER_SCRIPT = re.compile(rb"[\x80-\xff]{4}")
# This is UTF-8 for Latin letters, signs, dashes and quotation marks, amid ASCII. It hardly ever comes by chance.
_LATIN_UTF8 = re.compile(
    rb"(?<![\x80-\xff])(?:(?:[\xc2\xc3]|[\xc4\xc5](?=.[a-z])|\xe2\x80)[\x80-\xbf])++(?![\x80-\xff])"
)
_STRAY_BYTES_PER_LATIN_RUN = 8
_SURROGATE = re.compile("[\ud800-\udfff]")


class Unreadable(Exception):
    """The bytes are not text. The message is the reason."""


def decode(data: bytes, encodings: Sequence[str] = ENCODINGS) -> str:
    return decode_naming(data, encodings)[0]


def decode_naming(data: bytes, encodings: Sequence[str]) -> tuple[str, str]:
    """Return the text and its encoding, which is guessed from `encodings` only if the file itself does not tell."""
    bom_codec = codec_of_bom(data)
    if bom_codec in (None, "utf-8-sig"):
        data = data.removeprefix(codecs.BOM_UTF8)
        if _is_binary(data):
            raise Unreadable("binary")
    # Editors save again as UTF-8 and leave the coding line, and other encodings rarely make valid UTF-8 by chance.
    candidates = [bom_codec or "utf-8"]
    if declared := _CODING_LINE.match(data[:_CODING_LINE_BYTES]):
        candidates.append(declared[1].decode())
    for encoding in candidates:
        with suppress(UnicodeError, LookupError):
            return normalize(data.decode(encoding)), codecs.lookup(encoding).name
    if bom_codec in ("utf-16", "utf-32"):
        raise Unreadable(f"{UNKNOWN_ENCODING}: it has the BOM of {bom_codec.upper()}, but is not valid as that")
    if _is_damaged_utf8(data):
        raise Unreadable(f"{UNKNOWN_ENCODING}: UTF-8, but with a stray byte in line {_first_line_not_utf8(data)}")
    encoding = _guess(data, encodings)
    return normalize(data.decode(encoding, "replace")), encoding


def _is_binary(data: bytes) -> bool:
    return b"\0" in data or len(data.translate(None, _CONTROL_BYTES)) < _MIN_TEXT_SHARE * len(data)


def _is_damaged_utf8(data: bytes) -> bool:
    """Return whether bytes that are not valid UTF-8 hold more of it than another encoding would make by chance."""
    valid = data.decode("utf-8", "ignore")
    num_stray_bytes = len(data) - len(valid.encode())
    num_non_ascii = len(valid) - len(valid.encode("ascii", "ignore"))
    num_latin_runs = len(_LATIN_UTF8.findall(data))
    return num_stray_bytes < max(num_non_ascii / 2, num_latin_runs * _STRAY_BYTES_PER_LATIN_RUN)


def _first_line_not_utf8(data: bytes) -> int:
    lines = enumerate(data.splitlines(), 1)
    return next(number for number, line in lines if line.decode("utf-8", "ignore").encode() != line)


def _guess(data: bytes, encodings: Sequence[str]) -> str:
    """Return the one of `encodings` that reads the bytes as their likeliest encoding does, be that listed or not."""
    # In source code, the ASCII would drown the one comment that tells.
    sample = b"\n".join(line for line in data.splitlines() if not line.isascii())
    listed = {}
    for encoding in reversed(encodings):
        with suppress(UnicodeError):
            listed[sample.decode(encoding)] = codecs.lookup(encoding).name
    candidates = [*_COMMON_ENCODINGS, *filter(lookup_encoding, encodings)]
    guesses = chardet.detect_all(sample, ignore_threshold=True, compat_names=False, include_encodings=candidates)
    lists_latin = any("ä".encode(encoding, "ignore") for encoding in encodings)
    may_be_latin = lists_latin and not _WORD_IN_ANOTHER_SCRIPT.search(sample)
    scores = {}
    for guess in guesses:
        name = guess["encoding"]
        if name is not None:
            scores[name] = guess["confidence"]
            if sample.decode(name, "replace") in listed:
                scores[name] += _LISTED_HEAD_START
            if may_be_latin and name in _LATIN_ENCODINGS:
                scores[name] += _LATIN_HEAD_START
    likeliest = max(scores, key=scores.__getitem__, default="ascii")
    chosen = listed.get(sample.decode(likeliest, "replace"))
    if chosen is None:
        hint = f"; it looks like {likeliest}" if scores else ""
        names = ", ".join(encodings) or "empty"
        raise Unreadable(f"{UNKNOWN_ENCODING}: not UTF-8, and fits none of `corpus.encodings` ({names}){hint}")
    return chosen


def printable(name: str) -> str:
    """Return a file name as valid Unicode."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def normalize(text: str) -> str:
    """Return the text with LF line ends and no half of a surrogate pair, which JSON can spell but UTF-8 cannot."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def codec_of_bom(start: bytes) -> str | None:
    return next((codec for bom, codec in _BOMS if start.startswith(bom)), None)


def notebook_code(text: str) -> str:
    """Return the code cells of a Jupyter notebook, with a blank line between them."""
    try:
        cells = ["".join(cell["source"]) for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise Unreadable("not a valid notebook") from None
    return normalize("\n".join(cell.rstrip("\r\n") + "\n" for cell in cells if cell.strip()))
