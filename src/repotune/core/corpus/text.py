"""A file's bytes as text with LF line ends and no BOM."""

import codecs
import json
import re

import charset_normalizer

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
_SURROGATE = re.compile("[\ud800-\udfff]")


class Unreadable(Exception):
    """The bytes are not text. The message is the reason."""


def decode(data: bytes) -> str:
    return normalize(_decode(data))


def normalize(text: str) -> str:
    """LF line ends, and no half of a surrogate pair, which JSON can spell but UTF-8 cannot."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def codec_of_bom(start: bytes) -> str | None:
    return next((codec for bom, codec in _BOMS if start.startswith(bom)), None)


def _decode(data: bytes) -> str:
    for bom, codec in _BOMS:
        if data.startswith(bom):
            try:
                return data.decode(codec)
            except UnicodeDecodeError:
                data = data[len(bom) :]
                break
    if b"\0" in data or len(data.translate(None, _CONTROL_BYTES)) < 0.98 * len(data):
        raise Unreadable("binary")
    declared = _CODING_LINE.match(data[:512])
    # Editors re-save as UTF-8 and leave the coding line, and other codecs rarely make valid UTF-8 by chance.
    for codec in ("utf-8", declared[1].decode()) if declared else ("utf-8",):
        try:
            return data.decode(codec)
        except (UnicodeError, LookupError):
            continue
    # Detectors misname mostly-ASCII files. Accented Latin letters stand alone, where other scripts come in runs.
    runs = re.findall(rb"[\x80-\xff]+", data)
    if sum(map(len, runs)) > 2 * len(runs) and (guess := charset_normalizer.from_bytes(data).best()):
        return str(guess)
    return "".join(_WINDOWS_1252[byte] for byte in data)


_WINDOWS_1252 = [bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256)]


def notebook_code(text: str) -> str:
    """The code cells of a Jupyter notebook, a blank line between them."""
    try:
        cells = ["".join(cell["source"]) for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise Unreadable("not a valid notebook") from None
    return normalize("\n".join(cell.rstrip("\r\n") + "\n" for cell in cells if cell.strip()))
