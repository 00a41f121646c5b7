"""Synthetic edits among pretraining's rows. This is all that pretraining needs of the edits feature."""

from random import Random

from repotune.core.corpus.document import Document
from repotune.core.corpus.languages import Languages
from repotune.core.prompt.builder import PromptBuilder
from repotune.features.edits.prompt import EditBuilder
from repotune.features.edits.stream import edit_examples
from repotune.features.edits.synthetic import SyntheticCommits


class EditRows:
    def __init__(self, builder: PromptBuilder, languages: Languages) -> None:
        self._builder = EditBuilder(builder)
        self._languages = languages

    def draw(self, stretch: Document, most_tokens: int, random: Random) -> tuple[list[int], list[float]] | None:
        """Return the ids and weights of an edit within the stretch, or None if no edit fits."""
        commit = SyntheticCommits(stretch, self._languages).draw(random)
        examples = edit_examples(commit, self._builder, random) if commit else []
        fitting = [example for example in examples if len(example.ids) <= most_tokens]
        if not fitting:
            return None
        example = random.choice(fitting)
        return list(example.ids), [min(1.0, weight) for weight in example.weights]
