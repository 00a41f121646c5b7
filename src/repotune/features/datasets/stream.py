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
from repotune.errors import ModelError
from repotune.features.datasets.tables import DatasetRow
from repotune.finetune.packing import Example
from repotune.finetune.stream import Stream, weigh, without_masks

_UNBOUNDED = 1 << 30


class RowStream(Stream):
    """A position counts rows. Going back, as a resumed run does, reads the rows again from the start."""

    redraws = False
    barren = (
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
        """`rows` starts a pass. The builder's limit is the most tokens that an example may have."""
        self._rows, self._settings, self._context_weight = rows, settings, context_weight
        self._no_lead_share, self._seed = no_lead_share, seed
        self.windows_per_pass, self._limit = count, builder.layout.limit
        whole = replace(builder.layout, suffix_tokens=self._limit)
        self._builders = [
            PromptBuilder(builder.tokenizer, replace(whole, lead_lines=lines)) for lines in (whole.lead_lines, 0)
        ]
        # The sampler's formats, as they are when it is asked to think and when it is not asked.
        self._chats = {
            think: ChatFormat(builder.tokenizer, settings.prompt_format, think or None) for think in (False, True)
        }
        self._rewind()

    def examples(self, position: int) -> list[Example]:
        if position < self._tally["read"]:
            self._rewind()
        while True:
            number, row = self._tally["read"], next(self._endless).masked()
            examples = self._hole(row, number) if row.parts else self._turns(row.messages)
            self._tally.update(read=1, left_out=int(not examples))
            if number == position:
                return [without_masks(example, self._builders[0].tokenizer) for example in examples]

    def tally(self) -> Counter[str]:
        return self._tally

    def _rewind(self) -> None:
        self._tally: Counter[str] = Counter()
        self._endless = self._passes()

    def _passes(self) -> Iterator[DatasetRow]:
        for number in itertools.count():
            random = Random(f"{self._seed}/rows/{number}")
            yield from shuffled(self._rows(random), random, self._settings.shuffle_buffer)

    def _hole(self, row: DatasetRow, number: int) -> list[Example]:
        (prefix, middle, suffix), reach = row.parts, self._limit * MAX_CHARACTERS_PER_TOKEN
        bare = Random(f"{self._seed}/lead/{number}").random() < self._no_lead_share
        builder = self._builders[bare]
        if row.unwanted or len(middle) > reach or len(builder.tokenizer.encode(middle)) > self._limit * 3 // 4:
            return []
        hole = Hole(prefix + middle + suffix, len(prefix), len(prefix) + len(middle), row.path, row.language)
        fim_example = builder.fim_example(hole, Window(max(0, builder.anchor(hole) - reach)))
        self._tally["cut"] += fim_example.cut or max(len(prefix), len(suffix)) > reach
        return [weigh(fim_example, [], self._context_weight)]

    def _turns(self, messages: tuple[Message, ...]) -> list[Example]:
        """Each reply follows the very prompt that the sampler would build. Turns that continue each other are one."""
        examples, cut = list[Example](), False
        for place, message in enumerate(messages):
            if message.role != "assistant" or place == 0:
                continue
            chat = self._chats[message.content.startswith("<think>")]
            reply, whole = chat.reply(message.content), chat.prompt(messages[:place], _UNBOUNDED).ids
            try:
                fits = len(whole) + len(reply) <= self._limit
                prompt = whole if fits else chat.prompt(messages[:place], self._limit - len(reply)).ids
            except ModelError:
                cut = True
                continue
            weights, cut = (0.0,) * len(prompt) + (1.0,) * len(reply), cut or not fits
            if examples and prompt[: len(examples[-1].ids)] == examples[-1].ids:
                earlier = examples.pop().weights
                weights = earlier + weights[len(earlier) :]
            examples.append(Example((*prompt, *reply), weights))
        self._tally["cut"] += cut and bool(examples)
        return examples
