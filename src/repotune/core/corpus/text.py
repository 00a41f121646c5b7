"""A file's bytes as text with LF line ends and no BOM."""

import codecs
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress

import charset_normalizer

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
_LINE_WIDTH = 80  # a short line such as `# ©` is padded, or it would count as all symbols
_MOST_MESS = 1.0  # the library's 0.2 is for whole texts, and turns down a line such as `# été, créée`
_SURROGATE = re.compile("[\ud800-\udfff]")


class Unreadable(Exception):
    """The bytes are not text. The message is the reason."""


def decode(data: bytes, encodings: Sequence[str] = ENCODINGS) -> str:
    return decode_naming(data, encodings)[0]


def decode_naming(data: bytes, encodings: Sequence[str]) -> tuple[str, str]:
    """The text, and the encoding taken. It is guessed, from `encodings`, only where the file itself does not tell."""
    marked = codec_of_bom(data)
    if marked in (None, "utf-8-sig"):
        data = data.removeprefix(codecs.BOM_UTF8)
        if b"\0" in data or len(data.translate(None, _CONTROL_BYTES)) < 0.98 * len(data):
            raise Unreadable("binary")
    declared = _CODING_LINE.match(data[:512])
    # Editors save again as UTF-8 and leave the coding line, and other encodings rarely make valid UTF-8 by chance.
    for encoding in filter(None, (marked or "utf-8", declared and declared[1].decode())):
        with suppress(UnicodeError, LookupError):
            return normalize(data.decode(encoding)), codecs.lookup(encoding).name
    if marked in ("utf-16", "utf-32"):
        raise Unreadable(f"{UNKNOWN_ENCODING}: it has the BOM of {marked.upper()}, but is not valid as that")
    encoding = _guess(data, encodings)
    return normalize(data.decode(encoding, "replace")), encoding


def _guess(data: bytes, encodings: Sequence[str]) -> str:
    # The library looks at samples, and in source code those would miss the one comment that tells.
    telling = b"\n".join(line.ljust(_LINE_WIDTH) for line in data.splitlines() if not line.isascii())
    names = [codecs.lookup(encoding).name for encoding in encodings]
    best = charset_normalizer.from_bytes(telling, cp_isolation=names, threshold=_MOST_MESS).best()
    if best is None or not names:
        raise Unreadable(
            f"{UNKNOWN_ENCODING}: not UTF-8, and fits none of `corpus.encodings` ({', '.join(encodings) or 'empty'})"
        )
    return codecs.lookup(best.encoding).name


def printable(name: str) -> str:
    """A file name as valid Unicode."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def normalize(text: str) -> str:
    """LF line ends, and no half of a surrogate pair, which JSON can spell but UTF-8 cannot."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def codec_of_bom(start: bytes) -> str | None:
    return next((codec for bom, codec in _BOMS if start.startswith(bom)), None)


def notebook_code(text: str) -> str:
    """The code cells of a Jupyter notebook, a blank line between them."""
    try:
        cells = ["".join(cell["source"]) for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise Unreadable("not a valid notebook") from None
    return normalize("\n".join(cell.rstrip("\r\n") + "\n" for cell in cells if cell.strip()))
