"""A tokenizer as repotune uses it: content never yields a control id, and every token is known as bytes."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

from repotune.core import storage
from repotune.errors import ModelError

QWEN2_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

_HTML = (
    "table|caption|thead|tbody|tfoot|t[rhd]|h[1-6]|blockquote|strong|em|[abiu]|su[bp]|code|html|body|img|span|ul|li|div"
)
# Gemma has tokens for HTML tags, which are text. So is its <s>, but others flag theirs.
_CONTROL_SHAPE = re.compile(rf"(?!</?(?:{_HTML}|s|iframe|footer)>)▁?<.+>|\[[A-Z/_]+\]")
_SPEECH_TAGS = {"<think>", "</think>", "<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"}


class Tokenizer:
    def __init__(self, spec: dict[str, Any], config: dict[str, Any], model_end_ids: Sequence[int] = ()) -> None:
        """`spec` is tokenizer.json, and `config` is tokenizer_config.json with any chat template inside it."""
        self.spec, self.config = spec, config
        added = spec.get("added_tokens", [])
        # Some tokenizers leave their markers unflagged, so anything shaped like one counts.
        control = {entry["id"] for entry in added if entry["special"] or _CONTROL_SHAPE.fullmatch(entry["content"])}
        self.control_ids = frozenset(control)
        flagged = [{**entry, "special": entry["id"] in control} for entry in added]
        self._backend = tokenizers.Tokenizer.from_str(
            json.dumps(_without_dummy_space({**spec, "added_tokens": flagged}))
        )
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True
        self.size = max(self._backend.get_vocab().values()) + 1
        self.bos_id, named_end = self._named("bos_token"), self._named("eos_token")
        self.end_ids = tuple(dict.fromkeys(i for i in (named_end, *model_end_ids) if i is not None and i < self.size))
        first = self._backend.encode("a").ids[:1]
        self.adds_bos = self.bos_id is not None and (first == [self.bos_id] or config.get("add_bos_token") is True)
        self.speech_tag_ids = frozenset(entry["id"] for entry in added if entry["content"] in _SPEECH_TAGS)
        """Added tokens that a chat model writes as part of its reply."""

    @classmethod
    def load(cls, folder: Path, model_folder: Path | None = None) -> "Tokenizer":
        """From a folder, or a tokenizer JSON file. The model's own configs may name further end tokens."""
        file, folder = (folder, folder.parent) if folder.is_file() else (folder / "tokenizer.json", folder)
        if not file.is_file():
            raise ModelError(
                f"{folder} has no tokenizer.json. Make one with transformers: "
                "AutoTokenizer.from_pretrained(FOLDER).save_pretrained(FOLDER)."
            )
        try:
            config = _json(folder / "special_tokens_map.json") | _json(folder / "tokenizer_config.json")
            if (template := folder / "chat_template.jinja").is_file():
                config["chat_template"] = template.read_text(encoding="utf-8")
            ends: list[Any] = []
            for name in ("config.json", "generation_config.json"):
                named = _json((model_folder or folder) / name).get("eos_token_id")
                ends += named if isinstance(named, list) else [named]
            return cls(_json(file), config, ends)
        except Exception as error:  # tokenizers raises a bare Exception
            raise ModelError(f"The tokenizer in {folder} is damaged ({error}). Download or export it again.") from error

    def save(self, folder: Path) -> None:
        # A model-specific class would rebuild the pre-tokenizer from its own defaults and give other ids.
        dropped = ("added_tokens_decoder", "auto_map", "vocab_size", "additional_special_tokens")
        config = {key: value for key, value in self.config.items() if key not in dropped}
        config["tokenizer_class"] = "PreTrainedTokenizerFast"
        storage.write_text(folder / "tokenizer.json", json.dumps(self.spec, ensure_ascii=False))
        storage.write_text(folder / "tokenizer_config.json", json.dumps(config, indent=1))

    def with_tokens(self, spellings: Iterable[str]) -> "Tokenizer":
        """A vocabulary in which each spelling is one control token."""
        backend = tokenizers.Tokenizer.from_str(json.dumps(self.spec))
        backend.add_special_tokens(list(spellings))
        return Tokenizer(json.loads(backend.to_str()), self.config, self.end_ids)

    def encode(self, text: str) -> list[int]:
        return self._harmless(self._backend.encode(text, add_special_tokens=False).ids)

    def encode_all(self, texts: list[str]) -> list[list[int]]:
        """Faster for long texts, since it keeps no offsets."""
        return [
            self._harmless(encoding.ids)
            for encoding in self._backend.encode_batch_fast(texts, add_special_tokens=False)
        ]

    def _harmless(self, ids: list[int]) -> list[int]:
        if self.control_ids.isdisjoint(ids):
            return ids
        # The model's own merges spelled a control token. Its characters, one at a time, are harmless.
        spelled = (self._spell(token) if token in self.control_ids else [token] for token in ids)
        return [token for tokens in spelled for token in tokens]

    def _spell(self, token: int) -> list[int]:
        ids = (self._backend.encode(letter, add_special_tokens=False).ids for letter in self.spelling(token) or "")
        return [letter_id for tokens in ids for letter_id in tokens if letter_id not in self.control_ids]

    def token_starts(self, text: str) -> list[int]:
        """The character offset at which each of the text's tokens starts."""
        return [start for start, _ in self._backend.encode(text, add_special_tokens=False).offsets]

    def opening(self) -> list[int]:
        """BOS, if the model was trained with it."""
        return [self.bos_id] if self.adds_bos and self.bos_id is not None else []

    def id_of(self, spelling: str) -> int | None:
        return self._backend.token_to_id(spelling)

    def spelling(self, token: int) -> str | None:
        return self._backend.id_to_token(token)

    def to_bytes(self, ids: Iterable[int]) -> bytes:
        return b"".join(self._bytes[token] for token in ids)

    def decode(self, ids: Iterable[int]) -> str:
        return self.to_bytes(ids).decode("utf-8", "replace")

    def starting_with(self, start: bytes) -> list[int]:
        """The content tokens whose bytes start with `start`."""
        pieces, ids = self._sorted
        return ids[bisect_left(pieces, start) : bisect_left(pieces, start + b"\xff" * 256)]

    def exactly(self, piece: bytes) -> list[int]:
        pieces, ids = self._sorted
        return ids[bisect_left(pieces, piece) : bisect_left(pieces, piece + b"\0")]

    @cached_property
    def holds_line_break(self) -> np.ndarray:
        """By token."""
        return np.array([b"\n" in piece for piece in self._bytes])

    @cached_property
    def is_blank(self) -> np.ndarray:
        """By token: whether it is all white space."""
        return np.array([piece.isspace() for piece in self._bytes])

    @cached_property
    def fingerprint(self) -> str:
        """Of all that decides which ids a text gets."""
        parts = [self.spec.get(key) for key in ("normalizer", "pre_tokenizer")]
        return storage.fingerprint([*parts, self.spec["model"].get("merges"), self._backend.get_vocab()])

    def __reduce__(self) -> tuple[Any, ...]:  # a pickled backend would forget to treat markers as text
        return Tokenizer, (self.spec, self.config, self.end_ids)

    @cached_property
    def byte_level(self) -> bool:
        return '"ByteLevel"' in json.dumps([self.spec.get("pre_tokenizer"), self.spec.get("decoder")])

    @cached_property
    def _bytes(self) -> list[bytes]:
        added = {entry["id"]: entry["content"] for entry in self.spec.get("added_tokens", [])}
        pieces = [b""] * self.size
        for spelling, token in self._backend.get_vocab().items():
            if self.byte_level and token not in added:
                pieces[token] = spelling.translate(BYTE_OF_LETTER).encode("latin-1", "replace")
            elif not self.byte_level and re.fullmatch("<0x[0-9A-F]{2}>", spelling):
                pieces[token] = bytes.fromhex(spelling[3:5])
            else:
                pieces[token] = (spelling if self.byte_level else spelling.replace("▁", " ")).encode()
        return pieces

    @cached_property
    def _sorted(self) -> tuple[list[bytes], list[int]]:
        ids = sorted((i for i in range(self.size) if i not in self.control_ids), key=self._bytes.__getitem__)
        return [self._bytes[token] for token in ids], ids

    def _named(self, key: str) -> int | None:
        value = self.config.get(key)
        spelling = value.get("content") if isinstance(value, dict) else value
        return self.id_of(spelling) if spelling else None


def _json(file: Path) -> dict[str, Any]:
    return json.loads(file.read_bytes()) if file.is_file() else {}


def _without_dummy_space(node: Any) -> Any:
    """Prompts are tokenized piece by piece, so a tokenizer must not put a space before each piece."""
    if isinstance(node, list):
        return [_without_dummy_space(child) for child in node if child != {"type": "Prepend", "prepend": "▁"}]
    if not isinstance(node, dict):
        return node
    changes = {"Metaspace": {"prepend_scheme": "never"}, "ByteLevel": {"add_prefix_space": False}}
    inner = ("normalizer", "normalizers", "pre_tokenizer", "pretokenizers")
    walked = {key: _without_dummy_space(value) if key in inner else value for key, value in node.items()}
    return walked | changes.get(node.get("type", ""), {})  # type: ignore[operator]


# Byte-level BPE spells printable bytes as themselves, and the others as the letters from U+0100 on.
_UNPRINTABLE = [*range(33), *range(127, 161), 173]
BYTE_OF_LETTER = {256 + number: byte for number, byte in enumerate(_UNPRINTABLE)}
