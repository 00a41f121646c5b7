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
    """What the model writes when the middle is complete."""
    repository: str | None = None
    file: str | None = None
    order: FimOrder = "prefix_first"
    sign: str | None = None
    """A token that tells this family from another with the same markers."""
    opens_with_bos: bool = False
    """Whether BOS must stand before any other files. llama-server puts it after them."""


class MarkerKind(Flag):
    """The sets of markers that a base can be taught."""

    NONE = 0
    FIM = auto()
    EDIT = auto()


_BARS = ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>")
_EDIT_MARKERS = ("<|cursor|>", "<|edit_start|>", "<|edit_end|>")
_PLAIN = ("<fim_prefix>", "<fim_suffix>", "<fim_middle>")
_MELLUM_TOKENS = 98_304

QWEN = Family("qwen", *_BARS, "<|endoftext|>", "<|repo_name|>", "<|file_sep|>")
FAMILIES = (
    Family("codegemma", *_BARS, "<|file_separator|>", sign="<|file_separator|>", opens_with_bos=True),
    Family("granite-4", *_BARS, "<|end_of_text|>", sign="<|end_of_text|>"),
    QWEN,
    Family("granite-3", *_PLAIN, "<|end_of_text|>", "<reponame>", "<filename>", sign="<|end_of_text|>"),
    Family("starcoder2", *_PLAIN, "<|endoftext|>", "<repo_name>", "<file_sep>", sign="<file_sep>"),
    Family("starcoder", *_PLAIN, "<|endoftext|>"),
    Family("mellum", *_PLAIN, "<|endoftext|>", file="<filename>", order="suffix_first"),
    Family("deepseek", "<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>", "<｜end▁of▁sentence｜>"),
    Family("codellama", "▁<PRE>", "▁<SUF>", "▁<MID>", "▁<EOT>"),
    Family(
        "seed-coder", "<[fim-prefix]>", "<[fim-suffix]>", "<[fim-middle]>", "<[end▁of▁sentence]>", order="suffix_first"
    ),
    Family("codestral", "[PREFIX]", "[SUFFIX]", None, "</s>", order="suffix_first"),
)


@dataclass(frozen=True)
class Markers:
    """A family as one vocabulary's ids."""

    family: str
    prefix: int
    suffix: int
    middle: int | None
    end: int
    repository: int | None
    file: int | None

    @property
    def opening(self) -> list[int]:
        """The markers that a model only reads."""
        return [i for i in (self.prefix, self.suffix, self.middle, self.repository, self.file) if i is not None]


def find_family(tokenizer: Tokenizer, model_name: str = "") -> Family | None:
    """The family whose markers are each one token. Mellum has StarCoder's, and is told by its name or its size."""
    is_mellum = "mellum" in model_name.lower() or tokenizer.size == _MELLUM_TOKENS
    for family in sorted(FAMILIES, key=lambda family: not (family.name == "mellum" and is_mellum)):
        needed = (family.prefix, family.suffix, family.middle, family.sign)
        if all(tokenizer.id_of(spelling) is not None for spelling in needed if spelling):
            return family
    return None


def markers_of(tokenizer: Tokenizer, family: Family) -> Markers:
    def optional(spelling: str | None) -> int | None:
        return tokenizer.id_of(spelling) if spelling else None

    prefix, suffix, end = optional(family.prefix), optional(family.suffix), optional(family.end)
    end = next(iter(tokenizer.end_ids), None) if end is None else end
    if prefix is None or suffix is None or end is None:
        raise ModelError(f"The tokenizer lacks the {family.name} markers or an end token. Choose another --base.")
    middle, repository, file = optional(family.middle), optional(family.repository), optional(family.file)
    return Markers(family.name, prefix, suffix, middle, end, repository, file)


def with_markers(tokenizer: Tokenizer, model_name: str = "") -> tuple[Tokenizer, Family]:
    """The vocabulary's own family as control tokens, or Qwen's added to a vocabulary that has none."""
    family = find_family(tokenizer, model_name)
    if family is None:
        spellings = [*_BARS, QWEN.repository, QWEN.file, *([] if tokenizer.end_ids else [QWEN.end])]
        return tokenizer.with_tokens(filter(None, spellings)), QWEN
    ids = markers_of(tokenizer, family).opening
    unflagged = [tokenizer.spelling(token) or "" for token in ids if token not in tokenizer.control_ids]
    return (tokenizer.with_tokens(unflagged) if unflagged else tokenizer), family


def edit_markers(tokenizer: Tokenizer) -> list[int] | None:
    """The ids of the cursor, edit-start and edit-end tokens, in a model that has learned them."""
    ids = [tokenizer.id_of(spelling) for spelling in tokenizer.config.get("edit_markers", _EDIT_MARKERS)]
    return (
        [token for token in ids if token is not None]
        if tokenizer.config.get("learned_edits") and None not in ids
        else None
    )


def with_edit_markers(tokenizer: Tokenizer) -> Tokenizer:
    """For a model that is about to learn edits. A tokenizer of our own names its spellings."""
    spellings = list(tokenizer.config.get("edit_markers", _EDIT_MARKERS))
    config = tokenizer.config | {"edit_markers": spellings, "learned_edits": True}
    return Tokenizer(tokenizer.with_tokens(spellings).spec, config, tokenizer.end_ids)


def stop_ids(tokenizer: Tokenizer) -> frozenset[int]:
    """The one stop set, for the sampler, completion and export: end tokens, and every marker and separator."""
    family = find_family(tokenizer)  # CodeLlama's markers are ordinary tokens of its vocabulary
    own = (
        map(tokenizer.id_of, filter(None, (family.prefix, family.suffix, family.middle, family.end))) if family else ()
    )
    return frozenset(
        {*tokenizer.end_ids, *(tokenizer.control_ids - tokenizer.speech_tag_ids), *(i for i in own if i is not None)}
    )
