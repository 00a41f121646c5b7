"""Validation examples from the held-out commits, each as it was typed."""

from dataclasses import replace
from itertools import islice

from repotune.core.corpus.diffs import line_starts
from repotune.core.corpus.document import Corpus, Document, Hole
from repotune.core.corpus.replay import CommitReplay
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.replayed import ReplayedCodebase
from repotune.core.prompt.window import Window, reach_back
from repotune.evaluate.replayed import choose_typed_passages
from repotune.finetune.packing import Example
from repotune.finetune.source import StreamSetup
from repotune.finetune.stream import Stream, weigh

_MAX_PASSAGES = 64
_WINDOW_SHARE = 0.4  # of the usual prefix and suffix, so that more passages fit in the time for validation
_MIDDLE_SHARE = 0.25  # of the layout's limit


def typed_files(corpus: Corpus) -> list[Document]:
    """Return each file as a validation commit left it, with all but that commit's new lines marked as boilerplate."""
    documents = []
    for file in CommitReplay(corpus).files:
        if file.commit.split == "validation" and file.change.new_lines:
            starts = line_starts(file.after.text)
            new_spans = [(starts[number], starts[number + 1]) for number in file.change.new_lines]
            just_written = tuple((number, 0) for number in file.change.new_lines)
            documents.append(replace(file.after.with_only(new_spans), recent_lines=just_written))
    return documents


class ReplayStream(Stream):
    """A position of this stream is one passage of new lines. Only those lines count in the loss."""

    redraws = False
    empty_message = "The validation commits have no new code."

    def __init__(self, corpus: Corpus, setup: StreamSetup) -> None:
        replay = CommitReplay(corpus)
        self._builder = PromptBuilder(setup.builder.tokenizer, setup.builder.layout, ReplayedCodebase(replay))
        passages = choose_typed_passages(replay, "validation", setup.languages, setup.seed)
        self._passages = list(islice(passages, _MAX_PASSAGES))
        self.windows_per_pass = len(self._passages)

    def examples(self, position: int) -> list[Example]:
        builder = self._builder
        hole = self._that_fits(self._passages[position % len(self._passages)])
        if hole is None:
            return []
        prefix_tokens = max(1, int(builder.layout.prefix_tokens * _WINDOW_SHARE))
        start = reach_back(builder.tokenizer, hole.text, builder.anchor(hole), prefix_tokens)
        window = Window(start, builder.retrieve(hole, start), int(builder.layout.suffix_tokens * _WINDOW_SHARE))
        return [weigh(builder.fim_example(hole, window), [], context_weight=0)]

    def _that_fits(self, hole: Hole) -> Hole | None:
        """Return the passage with as many of its first lines as there is room for."""
        middle = hole.middle
        while len(self._builder.tokenizer.encode(middle)) > self._builder.layout.limit * _MIDDLE_SHARE:
            middle = middle.rpartition("\n")[0]
        return replace(hole, text=hole.prefix + middle + hole.suffix, end=hole.start + len(middle)) if middle else None
