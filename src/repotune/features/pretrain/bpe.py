"""Training a byte-level BPE tokenizer, and reading one back with its special tokens.

Ids run: the 256 bytes, the merges, reserved fillers, the seven special tokens, and then the five markers.
"""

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

_REPEATS = 10_000  # of one word in one piece of text


def train_bpe(texts: Iterable[str], params: TokenizeParams) -> dict[str, Any]:
    """The tokenizer as tokenizer.json holds it."""
    ordinary = params.vocab_size - len(SPECIAL_ROLES)
    letters = sorted(pre_tokenizers.ByteLevel.alphabet(), key=lambda letter: letter.translate(BYTE_OF_LETTER))
    untrimmed = tokenizers.Tokenizer(models.BPE())
    untrimmed.pre_tokenizer = splitter(params.pattern)
    if params.max_unique_words:
        texts = _commonest_words(texts, untrimmed.pre_tokenizer, params.max_unique_words)
        untrimmed.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    untrimmed.train_from_iterator(
        texts, trainers.BpeTrainer(vocab_size=ordinary, initial_alphabet=letters, show_progress=False)
    )

    specials = [*params.specials.values(), *MARKERS]
    known, merges = dict.fromkeys(letters), []
    for left, right in json.loads(untrimmed.to_str())["model"]["merges"]:
        # Content must never yield a control id, so no merge may spell one.
        if left in known and right in known and left + right not in specials:
            known[left + right] = None
            merges.append((left, right))
    # No merge leads to a filler, so no text encodes to one.
    fillers = (name for number in range(2 * ordinary) if (name := f"<|reserved_{number}|>") not in specials)
    while len(known) < ordinary:
        known[next(fillers)] = None
    backend = tokenizers.Tokenizer(models.BPE({spelling: number for number, spelling in enumerate(known)}, merges))
    backend.pre_tokenizer, backend.decoder = splitter(params.pattern), decoders.ByteLevel()
    backend.add_special_tokens(specials)
    return dict(json.loads(backend.to_str()))


def splitter(pattern: str | None) -> Any:
    """What the pattern leaves between its matches becomes a word too, so any text survives."""
    try:
        split = pre_tokenizers.Split(Regex(pattern or QWEN2_PATTERN), "isolated")
    except Exception as error:  # tokenizers raises a bare Exception
        raise ConfigError(f"`tokenize.pattern` is not a valid regular expression ({error}). Mend it.") from None
    return pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)])


def _commonest_words(texts: Iterable[str], split: Any, count: int) -> Iterator[str]:
    """The trainer takes no counts, so each word is repeated. Byte-level words hold no spaces."""
    words = Counter(word for text in texts for word, _ in split.pre_tokenize_str(text))
    for word, times in words.most_common(count):
        for done in range(0, times, _REPEATS):
            yield f"{word} " * min(_REPEATS, times - done)


def check_before_training(params: Params) -> None:
    """All that the settings alone can get wrong."""
    splitter(params.tokenize.pattern)
    for role, spelling in params.tokenize.specials.items():
        if spelling in MARKERS or len(spelling) < 2:
            raise ConfigError(
                f"`tokenize.{role}_token` is {spelling}, which is a marker or a byte. Spell it otherwise."
            )
    first = params.tokenize.vocab_size - len(SPECIAL_ROLES)
    _check_stated_ids(params, {role: first + place for place, role in enumerate(SPECIAL_ROLES)})


def open_tokenizer(params: Params) -> Tokenizer:
    """`tok_file`, with its special tokens in their roles. One made elsewhere gets the markers added."""
    file, specials = params.tokenize.tok_file, params.tokenize.specials
    if not file.is_file():
        raise ModelError(f"There is no tokenizer at {file}. Run `repotune tokenize` first, or mend `tok_file`.")
    try:
        spec = json.loads(file.read_bytes())
        plain = Tokenizer(spec, {})
    except Exception as error:  # tokenizers raises a bare Exception
        raise ModelError(f"{file} is not tokenizer JSON. Write it with `repotune tokenize`.") from error
    ids = {role: token for role, spelling in specials.items() if (token := plain.id_of(spelling)) is not None}
    if "eos" not in ids:
        raise ConfigError(f"{file} has no token {specials['eos']}. Name its end token in `tokenize.eos_token`.")
    _check_stated_ids(params, ids)
    named = {f"{role}_token": specials[role] for role in ("bos", "eos", "pad", "unk") if role in ids}
    edits = {"edit_markers": [specials[role] for role in ("cursor", "edit_start", "edit_end")]}
    tokenizer = Tokenizer(spec, named | edits).with_tokens([*(specials[role] for role in ids), *MARKERS])
    return with_edit_markers(tokenizer) if params.data.edit_rate else tokenizer


def _check_stated_ids(params: Params, ids: dict[str, int]) -> None:
    for role, spelling in params.tokenize.specials.items():
        stated = getattr(params.data, f"{role}_token_id")
        if stated is not None and stated != ids.get(role):
            truth = f"gives {spelling} the id {ids[role]}" if role in ids else f"has no {spelling}"
            raise ConfigError(
                f"`data.{role}_token_id` is {stated}, but the tokenizer {truth}. Mend it, or leave the ids out to "
                "have them derived."
            )
