"""Training a byte-level BPE tokenizer, and reading one back with its special tokens.

The ids are in this order: the 256 bytes, the merges, reserved fillers, the seven special tokens, and the five markers.
"""

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import tokenizers
from tokenizers import Regex, decoders, models, pre_tokenizers, trainers

from repotune.core.prompt.families import QWEN, with_edit_markers
from repotune.core.prompt.tokenizer import BYTE_OF_LETTER, QWEN2_PATTERN, Tokenizer
from repotune.errors import ConfigError, ModelError
from repotune.features.pretrain.params import SPECIAL_ROLES, Params, TokenizeParams

MARKERS = tuple(str(marker) for marker in (QWEN.prefix, QWEN.suffix, QWEN.middle, QWEN.repository, QWEN.file))
RESERVED_PREFIX = "<|reserved_"

_MAX_REPEATS = 10_000  # of one word in one piece of text


def train_bpe(texts: Iterable[str], params: TokenizeParams) -> dict[str, Any]:
    """Train a tokenizer, and return it as the contents of a tokenizer.json."""
    num_ordinary_tokens = params.vocab_size - len(SPECIAL_ROLES)
    byte_letters = sorted(pre_tokenizers.ByteLevel.alphabet(), key=lambda letter: letter.translate(BYTE_OF_LETTER))
    specials = [*params.specials.values(), *MARKERS]

    vocabulary = {letter: number for number, letter in enumerate(byte_letters)}
    merges = []
    for left, right in _learn_merges(texts, params, byte_letters, num_ordinary_tokens):
        # Content must never yield a control id, so no merge may spell one.
        if left in vocabulary and right in vocabulary and left + right not in specials:
            vocabulary.setdefault(left + right, len(vocabulary))
            merges.append((left, right))

    # No merge leads to a filler, so no text encodes to one.
    fillers = (f"{RESERVED_PREFIX}{number}|>" for number in itertools.count())
    while len(vocabulary) < num_ordinary_tokens:
        filler = next(fillers)
        if filler not in specials:
            vocabulary.setdefault(filler, len(vocabulary))

    backend = tokenizers.Tokenizer(models.BPE(vocabulary, merges))
    backend.pre_tokenizer = splitter(params.pattern)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(specials)
    return dict(json.loads(backend.to_str()))


def splitter(pattern: str | None) -> Any:
    """Return the pre-tokenizer for a pattern. The text between two matches becomes a word too, so none is lost."""
    try:
        split = pre_tokenizers.Split(Regex(pattern or QWEN2_PATTERN), "isolated")
    except Exception as error:  # tokenizers raises a bare Exception
        raise ConfigError(f"`tokenize.pattern` is not a valid regular expression ({error}). Mend it.") from None
    return pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)])


def _learn_merges(
    texts: Iterable[str], params: TokenizeParams, alphabet: list[str], vocabulary_size: int
) -> list[list[str]]:
    learner = tokenizers.Tokenizer(models.BPE())
    learner.pre_tokenizer = splitter(params.pattern)
    if params.max_unique_words:
        texts = _commonest_words(texts, learner.pre_tokenizer, params.max_unique_words)
        learner.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    trainer = trainers.BpeTrainer(vocab_size=vocabulary_size, initial_alphabet=alphabet, show_progress=False)
    learner.train_from_iterator(texts, trainer)
    return list(json.loads(learner.to_str())["model"]["merges"])


def _commonest_words(texts: Iterable[str], pre_tokenizer: Any, num_words: int) -> Iterator[str]:
    """Yield texts that repeat each of the commonest words as often as it occurs, since the trainer takes no counts.

    Spaces can separate the words, because a byte-level word holds none.
    """
    counts = Counter(word for text in texts for word, _ in pre_tokenizer.pre_tokenize_str(text))
    for word, count in counts.most_common(num_words):
        for num_yielded in range(0, count, _MAX_REPEATS):
            yield f"{word} " * min(_MAX_REPEATS, count - num_yielded)


def check_before_training(params: Params) -> None:
    """Raise an error for any mistake that can be seen in the settings alone."""
    splitter(params.tokenize.pattern)
    for role, spelling in params.tokenize.specials.items():
        if spelling in MARKERS or len(spelling) < 2:
            raise ConfigError(
                f"`tokenize.{role}_token` is {spelling}, which is a marker or a byte. Spell it otherwise."
            )
    first_special_id = params.tokenize.vocab_size - len(SPECIAL_ROLES)
    _check_stated_ids(params, {role: token for token, role in enumerate(SPECIAL_ROLES, first_special_id)})


def open_tokenizer(params: Params) -> Tokenizer:
    """Read `tok_file`, and give its special tokens their roles. A tokenizer made elsewhere gets the markers added."""
    file = params.tokenize.tok_file
    specials = params.tokenize.specials
    if not file.is_file():
        raise ModelError(f"There is no tokenizer at {file}. Run `repotune tokenize` first, or mend `tok_file`.")
    try:
        spec = json.loads(file.read_bytes())
        without_roles = Tokenizer(spec, {})
    except Exception as error:  # tokenizers raises a bare Exception
        raise ModelError(f"{file} is not tokenizer JSON. Write it with `repotune tokenize`.") from error

    ids_by_role = {}
    for role, spelling in specials.items():
        token = without_roles.id_of(spelling)
        if token is not None:
            ids_by_role[role] = token
    if "eos" not in ids_by_role:
        raise ConfigError(f"{file} has no token {specials['eos']}. Name its end token in `tokenize.eos_token`.")
    _check_stated_ids(params, ids_by_role)

    config: dict[str, Any] = {}
    for role in ("bos", "eos", "pad", "unk"):
        if role in ids_by_role:
            config[f"{role}_token"] = specials[role]
    config["edit_markers"] = [specials[role] for role in ("cursor", "edit_start", "edit_end")]
    present_specials = [specials[role] for role in ids_by_role]
    tokenizer = Tokenizer(spec, config).with_tokens([*present_specials, *MARKERS])
    return with_edit_markers(tokenizer) if params.data.edit_rate else tokenizer


def _check_stated_ids(params: Params, ids_by_role: dict[str, int]) -> None:
    for role, spelling in params.tokenize.specials.items():
        stated_id = getattr(params.data, f"{role}_token_id")
        actual_id = ids_by_role.get(role)
        if stated_id is not None and stated_id != actual_id:
            actual = f"has no {spelling}" if actual_id is None else f"gives {spelling} the id {actual_id}"
            raise ConfigError(
                f"`data.{role}_token_id` is {stated_id}, but the tokenizer {actual}. Mend it, or leave the ids out to "
                "have them derived."
            )
