"""The fill-in-the-middle marker families, and finding one in a vocabulary."""

from dataclasses import dataclass
from enum import Flag, auto

from repotune.core.config.sections import FimOrder
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import ModelError


@dataclass(frozen=True)
class Family:
    name: str
    prefix: str
    suffix: str
    middle: str | None
    end: str
    """The token that the model writes when the middle is complete."""
    repository: str | None = None
    file: str | None = None
    order: FimOrder = "prefix_first"
    sign: str | None = None
    """A token that tells this family from another with the same markers."""
    opens_with_bos: bool = False
    """True if BOS must stand before any other files. llama-server puts it after them."""


class MarkerKind(Flag):
    """The sets of markers that a base can be taught."""

    NONE = 0
    FIM = auto()
    EDIT = auto()


_BARS = ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>")
_EDIT_MARKERS = ("<|cursor|>", "<|edit_start|>", "<|edit_end|>")
_PLAIN = ("<fim_prefix>", "<fim_suffix>", "<fim_middle>")
_MELLUM_VOCABULARY_SIZE = 98_304

MELLUM = Family("mellum", *_PLAIN, "<|endoftext|>", file="<filename>", order="suffix_first")
QWEN = Family("qwen", *_BARS, "<|endoftext|>", "<|repo_name|>", "<|file_sep|>")
FAMILIES = (
    Family("codegemma", *_BARS, "<|file_separator|>", sign="<|file_separator|>", opens_with_bos=True),
    Family("granite-4", *_BARS, "<|end_of_text|>", sign="<|end_of_text|>"),
    QWEN,
    Family("granite-3", *_PLAIN, "<|end_of_text|>", "<reponame>", "<filename>", sign="<|end_of_text|>"),
    Family("starcoder2", *_PLAIN, "<|endoftext|>", "<repo_name>", "<file_sep>", sign="<file_sep>"),
    Family("starcoder", *_PLAIN, "<|endoftext|>"),
    MELLUM,
    Family("deepseek", "<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>", "<｜end▁of▁sentence｜>"),
    Family("codellama", "▁<PRE>", "▁<SUF>", "▁<MID>", "▁<EOT>"),
    Family(
        "seed-coder", "<[fim-prefix]>", "<[fim-suffix]>", "<[fim-middle]>", "<[end▁of▁sentence]>", order="suffix_first"
    ),
    Family("codestral", "[PREFIX]", "[SUFFIX]", None, "</s>", order="suffix_first"),
)


@dataclass(frozen=True)
class Markers:
    """The ids that a family's markers have in one vocabulary."""

    prefix: int
    suffix: int
    middle: int | None
    end: int
    repository: int | None
    file: int | None

    @property
    def opening(self) -> list[int]:
        """The markers that a model only reads."""
        ids = (self.prefix, self.suffix, self.middle, self.repository, self.file)
        return [token for token in ids if token is not None]


def find_family(tokenizer: Tokenizer, model_name: str = "") -> Family | None:
    """Return the first family whose markers are each one token of the vocabulary."""
    # Mellum has StarCoder's markers, and is known by its name or its size.
    is_mellum = "mellum" in model_name.lower() or tokenizer.size == _MELLUM_VOCABULARY_SIZE
    candidates = (MELLUM, *FAMILIES) if is_mellum else FAMILIES
    for family in candidates:
        needed = (family.prefix, family.suffix, family.middle, family.sign)
        if all(tokenizer.id_of(spelling) is not None for spelling in needed if spelling):
            return family
    return None


def markers_of(tokenizer: Tokenizer, family: Family) -> Markers:
    def optional_id(spelling: str | None) -> int | None:
        return tokenizer.id_of(spelling) if spelling else None

    prefix = tokenizer.id_of(family.prefix)
    suffix = tokenizer.id_of(family.suffix)
    end = tokenizer.id_of(family.end)
    if end is None and tokenizer.end_ids:
        end = tokenizer.end_ids[0]
    if prefix is None or suffix is None or end is None:
        raise ModelError(f"The tokenizer lacks the {family.name} markers or an end token. Choose another --base.")
    return Markers(
        prefix=prefix,
        suffix=suffix,
        middle=optional_id(family.middle),
        end=end,
        repository=optional_id(family.repository),
        file=optional_id(family.file),
    )


def with_markers(tokenizer: Tokenizer, model_name: str = "") -> tuple[Tokenizer, Family]:
    """Return a tokenizer whose markers are control tokens, and their family. A vocabulary without any gets Qwen's."""
    family = find_family(tokenizer, model_name)
    if family is None:
        spellings = [*_BARS, QWEN.repository, QWEN.file]
        if not tokenizer.end_ids:
            spellings.append(QWEN.end)
        return tokenizer.with_tokens(filter(None, spellings)), QWEN
    ids = markers_of(tokenizer, family).opening
    unflagged = [tokenizer.spelling(token) or "" for token in ids if token not in tokenizer.control_ids]
    if unflagged:
        tokenizer = tokenizer.with_tokens(unflagged)
    return tokenizer, family


def edit_markers(tokenizer: Tokenizer) -> list[int] | None:
    """Return the ids of the cursor, edit-start and edit-end tokens, or None if the model has not learned them."""
    if not tokenizer.config.get("learned_edits"):
        return None
    ids = []
    for spelling in _edit_spellings(tokenizer):
        token = tokenizer.id_of(spelling)
        if token is None:
            return None
        ids.append(token)
    return ids


def with_edit_markers(tokenizer: Tokenizer) -> Tokenizer:
    """Return the tokenizer for a model that is about to learn edits."""
    spellings = _edit_spellings(tokenizer)
    config = tokenizer.config | {"edit_markers": spellings, "learned_edits": True}
    return Tokenizer(tokenizer.with_tokens(spellings).spec, config, tokenizer.end_ids)


def _edit_spellings(tokenizer: Tokenizer) -> list[str]:
    # A tokenizer that repotune trained names its own spellings.
    return list(tokenizer.config.get("edit_markers", _EDIT_MARKERS))


def stop_ids(tokenizer: Tokenizer) -> frozenset[int]:
    """Return the tokens at which the sampler, completion and export all stop: end tokens, markers and separators."""
    stops = {*tokenizer.end_ids, *(tokenizer.control_ids - tokenizer.speech_tag_ids)}
    family = find_family(tokenizer)
    if family:  # CodeLlama's markers are ordinary tokens of its vocabulary
        for spelling in filter(None, (family.prefix, family.suffix, family.middle, family.end)):
            token = tokenizer.id_of(spelling)
            if token is not None:
                stops.add(token)
    return frozenset(stops)
