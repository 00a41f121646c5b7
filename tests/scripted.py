"""A decoder that writes what it is told to, for the cases that no random model would produce."""

from collections import Counter

import numpy as np
import tiny

from repotune.core.engine.completer import Completer
from repotune.core.engine.engine import Engine
from repotune.core.model.loading import Model
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.families import edit_markers, with_edit_markers
from repotune.core.prompt.formats import PSM, SPM_CONTINUOUS
from repotune.core.prompt.layout import Layout


class Cache:
    def __init__(self):
        self.ids = []

    def truncate(self, length):
        del self.ids[length:]

    def copy_from(self, other, length):
        self.ids = other.ids[:length]


class Scripted:
    """`next_token(ids)` says what follows; it gets a logit of `certainty` and the others 0."""

    limit = 2048
    precision = "float32"
    rolls_back = True
    can_join = False
    can_branch = False
    cache_bytes_per_token = 1

    def __init__(self, size, next_token, certainty=20.0):
        self.size = size
        self.next_token = next_token
        self.certainty = certainty

    def new_cache(self, capacity):
        return Cache()

    def forward(self, feeds):
        results = []
        for feed in feeds:
            ids = feed.cache.ids + list(feed.ids)
            feed.cache.ids = ids
            logits = np.zeros((feed.outputs, self.size), np.float32)
            for row, end in enumerate(range(len(ids) - feed.outputs + 1, len(ids) + 1)):
                logits[row, self.next_token(ids[:end])] = self.certainty
            results.append(logits)
        return results


def reciting(tokenizer, start, tokens, drafter=None):
    """An engine that answers a prompt of `start` tokens with `tokens`, then the end token."""
    decoder = Scripted(tokenizer.size, lambda ids: [*tokens, *[0] * 99][len(ids) - start])
    return Engine(Model(decoder, tokenizer, np.zeros((tokenizer.size, 1))), drafter)


def believing(text, certainty=20.0):
    """A completer whose model thinks that the current line, from its start on, reads `text`.

    It has the format of a base that came with FIM training.
    """
    tokenizer = tiny.new_tokenizer(tiny.MARKERS)
    middle = tokenizer.id_of("<|fim_middle|>")
    tokens = tokenizer.encode(text)

    def next_token(ids):
        written = ids[ids.index(middle) + 1 :]
        if written == tokens[: len(written)]:
            rest = tokens[len(written) :]
        else:
            rest = tokenizer.encode(text.encode()[len(tokenizer.to_bytes(written)) :].decode())
        return rest[0] if rest else 0

    engine = Engine(Model(Scripted(tokenizer.size, next_token, certainty), tokenizer, np.zeros((tokenizer.size, 1))))
    return Completer(engine, PromptBuilder(tokenizer, Layout(PSM, "qwen", 1, 128, 64, 0, 2048)))


class Weighing(Scripted):
    """`chances(ids)` gives the probability of each token that may follow."""

    def __init__(self, size, chances):
        self.size = size
        self.chances = chances

    def forward(self, feeds):
        results = []
        for feed in feeds:
            feed.cache.ids = feed.cache.ids + list(feed.ids)
            logits = np.full((feed.outputs, self.size), -30, np.float32)
            for row, end in enumerate(range(len(feed.cache.ids) - feed.outputs + 1, len(feed.cache.ids) + 1)):
                for token, chance in self.chances(feed.cache.ids[:end]).items():
                    logits[row, token] = np.log(chance)
            results.append(logits)
        return results


def weighing(texts):
    """A completer whose model gives each of these texts its chance, from the start of the current line on."""
    tokenizer = tiny.new_tokenizer(tiny.MARKERS)
    middle = tokenizer.id_of("<|fim_middle|>")

    def chances(ids):
        written = ids[ids.index(middle) + 1 :]
        by_token = Counter()
        for text, chance in texts.items():
            tokens = [*tokenizer.encode(text), 0]
            if tokens[:-1][: len(written)] == written:
                by_token[tokens[len(written)]] += chance
        return by_token or {0: 1}

    engine = Engine(Model(Weighing(tokenizer.size, chances), tokenizer, np.zeros((tokenizer.size, 1))))
    return Completer(engine, PromptBuilder(tokenizer, Layout(PSM, "qwen", 1, 128, 64, 0, 2048)))


def rewriting(rewrite, certainty=20.0):
    """A completer whose model answers a region with `rewrite(region, history)`, and a hole with nothing.

    It has the format of a base that was taught its markers.
    """
    tokenizer = with_edit_markers(tiny.new_tokenizer(tiny.MARKERS))
    cursor, start, end = edit_markers(tokenizer)

    def next_token(ids):
        if cursor not in ids or end not in ids[ids.index(cursor) :]:
            return 0
        region_start = len(ids) - ids[::-1].index(start)
        answer_start = len(ids) - ids[::-1].index(end)
        region = tokenizer.decode(token for token in ids[region_start : answer_start - 1] if token != cursor)
        history = tokenizer.decode(ids[: ids.index(tokenizer.id_of("<|fim_suffix|>"))])
        rest = tokenizer.encode(rewrite(region, history))[len(ids) - answer_start :]
        return rest[0] if rest else 0

    engine = Engine(Model(Scripted(tokenizer.size, next_token, certainty), tokenizer, np.zeros((tokenizer.size, 1))))
    return Completer(engine, PromptBuilder(tokenizer, Layout(SPM_CONTINUOUS, "qwen", 1, 256, 64, 0, 2048)))


def copying():
    """A completer without markers, whose model leans a little to what followed the longest match in its prompt."""
    tokenizer = tiny.new_tokenizer(tiny.MARKERS)
    return _following(tokenizer, lambda ids: _after_longest_match(ids, ids), 2.0)


def expecting(text):
    """A completer without markers, whose model is sure of `text` whatever its prompt shows."""
    tokenizer = tiny.new_tokenizer(tiny.MARKERS)
    expected = tokenizer.encode(text)
    return _following(tokenizer, lambda ids: _after_longest_match(expected, ids), 20.0)


def _following(tokenizer, next_token, certainty):
    engine = Engine(Model(Scripted(tokenizer.size, next_token, certainty), tokenizer, np.zeros((tokenizer.size, 1))))
    return Completer(engine, PromptBuilder(tokenizer, Layout(PSM, "qwen", 1, 128, 64, 0, 2048)))


def _after_longest_match(source, ids):
    for length in range(min(8, len(ids)), 0, -1):
        for end in range(len(source) - 1, length - 1, -1):
            if source[end - length : end] == ids[-length:]:
                return source[end]
    return 0
