"""A dataset's rows as an endless stream of examples."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from random import Random

from repotune.core.config.sections import DatasetSettings
from repotune.core.corpus.document import Hole
from repotune.core.corpus.records import shuffled
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.chat import ChatFormat, Message
from repotune.core.prompt.window import MAX_CHARACTERS_PER_TOKEN, Window
from repotune.errors import CorpusError, ModelError
from repotune.features.datasets.rows import DatasetRow
from repotune.finetune.packing import Example
from repotune.finetune.stream import Stream, weigh, without_masks, without_withheld

_UNBOUNDED = 1 << 30


class RowStream(Stream):
    """A position counts rows. Going back, as a resumed run does, reads the rows again from the start."""

    redraws = False
    empty_message = (
        "No row of the dataset fits in `dataset.max_tokens`, or in the model's context. Raise the one or the other."
    )

    def __init__(
        self,
        rows: Callable[[Random], Iterable[DatasetRow]],
        count: int | None,
        builder: PromptBuilder,
        settings: DatasetSettings,
        no_lead_share: float,
        context_weight: float,
        seed: int,
    ) -> None:
        """Each call of `rows` starts a pass. The builder's limit is the most tokens that an example may have."""
        self.windows_per_pass = count
        self._rows = rows
        self._settings = settings
        self._no_lead_share = no_lead_share
        self._context_weight = context_weight
        self._seed = seed
        self._tokenizer = builder.tokenizer
        self._limit = builder.layout.limit
        self._builder = PromptBuilder(self._tokenizer, replace(builder.layout, suffix_tokens=self._limit))
        self._builder_without_lead = self._builder.without_lead()
        # These are the sampler's formats, as they are when it is not asked to think and when it is.
        self._chat = ChatFormat(self._tokenizer, settings.prompt_format)
        self._thinking_chat = ChatFormat(self._tokenizer, settings.prompt_format, think=True)
        self._rewind()

    def examples(self, position: int) -> list[Example]:
        if position < self._tally["read"]:
            self._rewind()
        while True:
            number = self._tally["read"]
            row = next(self._endless_rows).masked()
            examples = self._hole_examples(row, number) if row.parts else self._chat_examples(row.messages)
            self._tally.update(read=1, left_out=0 if examples else 1)
            if number == position:
                if not row.parts:  # a conversation keeps its text, in which a tool's ids must still match
                    examples = [without_withheld(example, self._tokenizer) for example in examples]
                return [without_masks(example, self._tokenizer) for example in examples]

    def tally(self) -> Counter[str]:
        return self._tally

    def _rewind(self) -> None:
        self._tally: Counter[str] = Counter()
        self._endless_rows = self._passes()

    def _passes(self) -> Iterator[DatasetRow]:
        for number in itertools.count():
            random = Random(f"{self._seed}/rows/{number}")
            rows = iter(self._rows(random))
            first = next(rows, None)
            if first is None:
                raise CorpusError("Every training row of the dataset is a copy of a held-out one. Add other rows.")
            yield from shuffled(
                itertools.chain([first], rows), random, self._settings.shuffle_buffer, lambda row: row.num_characters
            )

    def _hole_examples(self, row: DatasetRow, number: int) -> list[Example]:
        prefix, middle, suffix = row.parts
        max_characters = self._limit * MAX_CHARACTERS_PER_TOKEN
        if row.unwanted or len(middle) > max_characters or len(self._tokenizer.encode(middle)) > self._limit * 3 // 4:
            return []
        random = Random(f"{self._seed}/lead/{number}")
        builder = self._builder_without_lead if random.random() < self._no_lead_share else self._builder
        hole = Hole(prefix + middle + suffix, len(prefix), len(prefix) + len(middle), row.path, row.language)
        fim_example = builder.fim_example(hole, Window(max(0, builder.anchor(hole) - max_characters)))
        is_cut = fim_example.cut or max(len(prefix), len(suffix)) > max_characters
        self._tally.update(cut=1 if is_cut else 0)
        return [weigh(fim_example, [], self._context_weight)]

    def _chat_examples(self, messages: tuple[Message, ...]) -> list[Example]:
        """Return each reply after the very prompt that the sampler would build."""
        examples: list[Example] = []
        is_cut = False
        for number, message in enumerate(messages):
            if message.role != "assistant" or number == 0:
                continue
            chat = self._thinking_chat if message.content.startswith("<think>") else self._chat
            reply = chat.reply(message.content)
            prompt = chat.prompt(messages[:number], _UNBOUNDED).ids
            if len(prompt) + len(reply) > self._limit:
                is_cut = True
                try:
                    prompt = chat.prompt(messages[:number], self._limit - len(reply)).ids
                except ModelError:
                    continue
            weights = (0.0,) * len(prompt) + (1.0,) * len(reply)
            if examples and prompt[: len(examples[-1].ids)] == examples[-1].ids:
                # Turns that continue each other are one example.
                earlier_weights = examples.pop().weights
                weights = earlier_weights + weights[len(earlier_weights) :]
            examples.append(Example((*prompt, *reply), weights))
        self._tally.update(cut=1 if is_cut and examples else 0)
        return examples
