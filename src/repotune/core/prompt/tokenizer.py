"""A tokenizer as repotune uses it: content never yields a control id, and every token is known as bytes."""

import codecs
import hashlib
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

MAX_TOKENS = 1 << 22

_HTML = (
    "table|caption|thead|tbody|tfoot|t[rhd]|h[1-6]|blockquote|strong|em|[abiu]|su[bp]|code|html|body|img|span|ul|li|div"
)
# Gemma has tokens for HTML tags, which are text. So is its <s>, but others flag theirs.
_CONTROL_SHAPE = re.compile(rf"(?!</?(?:{_HTML}|s|iframe|footer)>)▁?<.+>|\[[A-Z/_]+\]")
_SPEECH_TAGS = {"<think>", "</think>", "<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"}

# Byte-level BPE spells printable bytes as themselves, and the others as the letters from U+0100 on.
_UNPRINTABLE = [*range(33), *range(127, 161), 173]
BYTE_OF_LETTER = {256 + number: byte for number, byte in enumerate(_UNPRINTABLE)}
_BYTE_LETTERS = {byte: byte for byte in range(256)} | BYTE_OF_LETTER


class Tokenizer:
    def __init__(self, spec: dict[str, Any], config: dict[str, Any], model_end_ids: Sequence[int] = ()) -> None:
        """`spec` is tokenizer.json, and `config` is tokenizer_config.json with any chat template inside it."""
        # The vocabulary and the merges take ten times the memory once they are parsed, and are seldom needed again.
        self._model_json = json.dumps(spec["model"], ensure_ascii=False).encode()
        self._outline = spec | {"model": None}
        self.config = config
        added = spec.get("added_tokens", [])
        self.control_ids = frozenset(entry["id"] for entry in added if _is_control(entry))
        self.speech_tag_ids = frozenset(entry["id"] for entry in added if entry["content"] in _SPEECH_TAGS)
        """The added tokens that a chat model writes as part of its reply."""
        self._backend = _content_backend(self._outline, self._model_json, self.control_ids)
        self.size = max([*_ids_in(spec["model"]["vocab"]), *self._backend.get_added_tokens_decoder()]) + 1
        if self.size > MAX_TOKENS:  # several tables have a place for each id
            raise ModelError(f"it has an id of {self.size - 1:,}, and the limit is {MAX_TOKENS:,}")

        self.bos_id = self._configured_id("bos_token")
        first_ids = self._backend.encode("a").ids[:1]
        asks_for_bos = first_ids == [self.bos_id] or config.get("add_bos_token") is True
        self.adds_bos = self.bos_id is not None and asks_for_bos

        end_ids = dict.fromkeys([self._configured_id("eos_token"), *model_end_ids])
        self.end_ids = tuple(token for token in end_ids if token is not None and token < self.size)

    @property
    def spec(self) -> dict[str, Any]:
        return self._outline | {"model": json.loads(self._model_json)}

    @classmethod
    def load(cls, folder: Path, model_folder: Path | None = None) -> "Tokenizer":
        """Load a tokenizer from a folder or a JSON file. The model's own configs may name further end tokens."""
        if folder.is_file():
            file = folder
            folder = file.parent
        else:
            file = folder / "tokenizer.json"
        if not file.is_file():
            raise ModelError(
                f"{folder} has no tokenizer.json. Make one with transformers: "
                "AutoTokenizer.from_pretrained(FOLDER).save_pretrained(FOLDER)."
            )
        try:
            config = _read_config(folder)
            end_ids = _read_end_ids(model_folder or folder)
            return cls(_read_json(file), config, end_ids)
        except Exception as error:  # tokenizers raises a bare Exception
            raise ModelError(f"The tokenizer in {folder} is damaged ({error}). Download or export it again.") from error

    def save(self, folder: Path) -> None:
        # A model-specific class would rebuild the pre-tokenizer from its own defaults and give other ids.
        # For SmolLM2 it would drop the split between digits.
        dropped = ("added_tokens_decoder", "auto_map", "vocab_size", "additional_special_tokens")
        config = {key: value for key, value in self.config.items() if key not in dropped}
        config["tokenizer_class"] = "PreTrainedTokenizerFast"
        storage.write_text(folder / "tokenizer.json", json.dumps(self.spec, ensure_ascii=False))
        storage.write_text(folder / "tokenizer_config.json", json.dumps(config, indent=1))

    def with_tokens(self, spellings: Iterable[str]) -> "Tokenizer":
        """Return a tokenizer in which each spelling is one control token."""
        backend = tokenizers.Tokenizer.from_str(json.dumps(self.spec))
        backend.add_special_tokens(list(spellings))
        return Tokenizer(json.loads(backend.to_str()), self.config, self.end_ids)

    def encode(self, text: str) -> list[int]:
        return self._without_control_ids(self._backend.encode(text, add_special_tokens=False).ids)

    def encode_all(self, texts: list[str]) -> list[list[int]]:
        """Encode several texts. For long ones this is faster than `encode`, since it keeps no offsets."""
        encodings = self._backend.encode_batch_fast(texts, add_special_tokens=False)
        return [self._without_control_ids(encoding.ids) for encoding in encodings]

    def _without_control_ids(self, ids: list[int]) -> list[int]:
        if self.control_ids.isdisjoint(ids):
            return ids
        # The model's own merges spelled a control token. Its characters, one at a time, are harmless.
        content_ids = []
        for token in ids:
            if token in self.control_ids:
                content_ids += self._spell_out(token)
            else:
                content_ids.append(token)
        return content_ids

    def _spell_out(self, token: int) -> list[int]:
        ids = []
        for letter in self.spelling(token) or "":
            ids += self._backend.encode(letter, add_special_tokens=False).ids
        return [letter_id for letter_id in ids if letter_id not in self.control_ids]

    def count_bytes(self, text: str) -> int:
        """Return the number of bytes that the text's tokens write. A normaliser such as NFC may join characters."""
        return len(text) if text.isascii() else len(self.to_bytes(self.encode(text)))

    def token_starts(self, text: str) -> list[int]:
        """Return the character offset at which each of the text's tokens starts."""
        return [start for start, _ in self._backend.encode(text, add_special_tokens=False).offsets]

    def opening(self) -> list[int]:
        """Return the tokens that a text starts with: BOS if the model was trained with it, or else none."""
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
        """Return the content tokens whose bytes start with `start`."""
        pieces, ids = self._sorted
        return ids[bisect_left(pieces, start) : bisect_left(pieces, start + b"\xff" * 256)]

    def exactly(self, piece: bytes) -> list[int]:
        """Return the content tokens whose bytes are `piece`."""
        pieces, ids = self._sorted
        return ids[bisect_left(pieces, piece) : bisect_left(pieces, piece + b"\0")]

    @cached_property
    def holds_line_break(self) -> np.ndarray:
        """A mask over the vocabulary of the tokens that hold a line feed."""
        return np.array([b"\n" in piece for piece in self._bytes])

    @cached_property
    def is_blank(self) -> np.ndarray:
        """A mask over the vocabulary of the tokens that are all white space."""
        return np.array([piece.isspace() for piece in self._bytes])

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that decides which ids a text gets."""
        parts = [self._outline.get(key) for key in ("normalizer", "pre_tokenizer")]
        return storage.fingerprint([*parts, self.spec["model"].get("merges"), self._backend.get_vocab()])

    @cached_property
    def text_digest(self) -> str:
        """A digest that is far quicker to take than `fingerprint`, and also changes with what decides no id."""
        return hashlib.sha256(json.dumps(self._outline).encode() + self._model_json).hexdigest()

    def __reduce__(self) -> tuple[Any, ...]:  # a pickled backend would forget to treat markers as text
        return Tokenizer, (self.spec, self.config, self.end_ids)

    @cached_property
    def byte_level(self) -> bool:
        return '"ByteLevel"' in json.dumps([self._outline.get("pre_tokenizer"), self._outline.get("decoder")])

    @cached_property
    def _bytes(self) -> list[bytes]:
        """The bytes that each token writes."""
        spellings = [spelling or "" for spelling in map(self._backend.id_to_token, range(self.size))]
        if not self.byte_level:
            return list(map(_sentencepiece_bytes, spellings))
        pieces = [codecs.charmap_encode(spelling, "replace", _BYTE_LETTERS)[0] for spelling in spellings]
        for token in self._backend.get_added_tokens_decoder():
            pieces[token] = spellings[token].encode()
        return pieces

    @cached_property
    def _sorted(self) -> tuple[list[bytes], list[int]]:
        """The bytes of the content tokens in sorted order, and their ids in the same order."""
        content_ids = [token for token in range(self.size) if token not in self.control_ids]
        content_ids.sort(key=self._bytes.__getitem__)
        return [self._bytes[token] for token in content_ids], content_ids

    def _configured_id(self, key: str) -> int | None:
        value = self.config.get(key)
        spelling = value.get("content") if isinstance(value, dict) else value
        return self.id_of(spelling) if spelling else None


def _ids_in(vocabulary: dict[str, int] | list[Any]) -> Iterable[int]:
    """A unigram model lists its tokens, and the others number them."""
    return vocabulary.values() if isinstance(vocabulary, dict) else range(len(vocabulary))


def _is_control(added_token: dict[str, Any]) -> bool:
    # Some tokenizers leave their markers unflagged, so anything shaped like one counts.
    return bool(added_token["special"] or _CONTROL_SHAPE.fullmatch(added_token["content"]))


def _content_backend(outline: dict[str, Any], model_json: bytes, control_ids: frozenset[int]) -> tokenizers.Tokenizer:
    """Return a backend that reads a control token's spelling as text, and neither truncates nor pads."""
    flagged = [entry | {"special": entry["id"] in control_ids} for entry in outline.get("added_tokens", [])]
    parts = _without_dummy_space(outline | {"added_tokens": flagged})
    del parts["model"]
    backend = tokenizers.Tokenizer.from_buffer(json.dumps(parts).encode()[:-1] + b', "model": ' + model_json + b"}")
    backend.no_truncation()
    backend.no_padding()
    backend.encode_special_tokens = True
    return backend


def _without_dummy_space(node: Any) -> Any:
    """Return a spec that puts no space before a text. Prompts are tokenized piece by piece, and each would get one."""
    if isinstance(node, list):
        return [_without_dummy_space(child) for child in node if child != {"type": "Prepend", "prepend": "▁"}]
    if not isinstance(node, dict):
        return node
    node = dict(node)
    for key in ("normalizer", "normalizers", "pre_tokenizer", "pretokenizers"):
        if key in node:
            node[key] = _without_dummy_space(node[key])
    if node.get("type") == "Metaspace":
        node["prepend_scheme"] = "never"
    elif node.get("type") == "ByteLevel":
        node["add_prefix_space"] = False
    return node


def _sentencepiece_bytes(spelling: str) -> bytes:
    if byte_fallback := re.fullmatch("<0x([0-9A-F]{2})>", spelling):
        return bytes.fromhex(byte_fallback[1])
    return spelling.replace("▁", " ").encode()


def _read_config(folder: Path) -> dict[str, Any]:
    config = _read_json(folder / "special_tokens_map.json") | _read_json(folder / "tokenizer_config.json")
    template_file = folder / "chat_template.jinja"
    if template_file.is_file():
        config["chat_template"] = template_file.read_text(encoding="utf-8")
    return config


def _read_end_ids(model_folder: Path) -> list[int]:
    end_ids = []
    for name in ("config.json", "generation_config.json"):
        configured = _read_json(model_folder / name).get("eos_token_id")
        if isinstance(configured, list):
            end_ids += configured
        elif configured is not None:
            end_ids.append(configured)
    return end_ids


def _read_json(file: Path) -> dict[str, Any]:
    return storage.read_json(file) if file.is_file() else {}
