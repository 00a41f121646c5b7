import re
from random import Random
from statistics import fmean

import pytest
import tiny
from scripted import rewriting

from repotune.core.config.sections import EditSettings
from repotune.core.corpus.diffs import applied
from repotune.core.corpus.document import Corpus, Document
from repotune.core.corpus.languages import Languages
from repotune.core.prompt.families import edit_markers
from repotune.features.edits.changes import Change, EditContext
from repotune.features.edits.history import Commit, EditHistory, Revision
from repotune.features.edits.prompt import EditBuilder
from repotune.features.edits.source import EditSource
from repotune.features.edits.steps import CommitSteps
from repotune.features.edits.stream import EditStream
from repotune.features.edits.synthetic import SyntheticCommits
from repotune.finetune.source import StreamSetup

BEFORE = "".join(f"line_{line} = {'old' if line % 20 == 10 else 'same'}({line})\n" for line in range(100))
COMMIT = Commit("c", (Revision.between("a.py", "python", BEFORE, BEFORE.replace("old(", "newer(True, ")),))
BUILDER = EditBuilder(rewriting(None).builder)


def test_an_edit_context_has_the_earlier_hunks_made_and_its_place_gives_nothing_away():
    steps = CommitSteps(COMMIT)
    random = Random(0)
    region_lines = {True: [], False: []}
    cursor_shares = {True: [], False: []}
    for due in [True, False] * 300:
        edit = steps.draw(2, due, random)
        context = edit.context
        assert context.text == BEFORE.replace("old(", "newer(True, ", 2)
        assert [change.new for change in context.history] == [
            f"line_{line} = newer(True, {line})\n" for line in (10, 30)
        ]
        assert edit.target == context.region.replace("old(", "newer(True, ") and edit.due == due
        region_lines[due].append(context.region.count("\n"))
        cursor_shares[due].append((context.cursor - context.start) / len(context.region))
    for measure in (region_lines, cursor_shares):
        assert fmean(measure[True]) == pytest.approx(fmean(measure[False]), rel=0.15)


def test_a_half_typed_edit_has_its_cursor_after_what_was_typed():
    for seed in range(20):
        edit = CommitSteps(COMMIT).half_typed(1, Random(seed))
        typed = edit.context.text[: edit.context.cursor].rpartition("\n")[2]
        assert "line_30 = newer(True, ".startswith(typed) and len(typed) > len("line_30 = ")
        assert edit.context.history[-1] == Change("line_30 = old(30)\n", typed + "30)\n")
        assert edit.context.rewritten(edit.target) == BEFORE.replace("old(", "newer(True, ", 2)


def test_synthetic_commits_hold_renames_and_signature_changes():
    text = "def area(width, height=2):\n    return width * height\n\n\nprint(area(3))\nsize = area(4)\n"
    maker = SyntheticCommits(Document("a.py", "python", text), Languages())
    seen = set()
    for commit in filter(None, (maker.draw(Random(seed)) for seed in range(200))):
        [revision] = commit.revisions
        versions = {revision.before, "".join(applied(revision.lines, revision.hunks))}
        assert text in versions
        seen |= versions
    assert text.replace("area", "_area") in seen
    assert text.replace("=2)", "=2, width)").replace("(3)", "(3, width)").replace("(4)", "(4, width)") in seen


@pytest.mark.parametrize("language", ["python", "text"])
def test_training_asks_as_serving_does_and_repeats_itself(language):
    documents = [Document("a.py", language, tiny.source(0) + "# é <|cursor|> 🙂\n" * 3)]
    one = EditStream([COMMIT], documents, Languages(), BUILDER, 0.5, 1)
    other = EditStream([COMMIT], documents, Languages(), BUILDER, 0.5, 1)
    cursor, _, end = edit_markers(BUILDER.tokenizer)
    examples = [example for position in range(40) for example in one.examples(position)]
    assert len(examples) > 40 and one.examples(17) == other.examples(17)
    for example in examples:
        answer = example.ids.index(end, example.ids.index(cursor)) + 1
        assert example.ids.count(cursor) == 1 and example.weights[-1]
        assert not any(example.weights[example.ids.index(BUILDER.markers.suffix) : answer])


def test_an_edits_code_is_learned_as_context_and_its_markers_are_not():
    stream = EditStream([COMMIT], [Document("a.py", "python", tiny.source(0))], Languages(), BUILDER, 0.5, 1, 0.3)
    cursor, start, end = edit_markers(BUILDER.tokenizer)
    markers = {cursor, start, BUILDER.markers.suffix, BUILDER.markers.prefix}
    firsts = [examples[0] for examples in map(stream.examples, range(20)) if examples]
    assert len(firsts) > 10
    for example in firsts:
        question = slice(example.ids.index(BUILDER.markers.suffix), example.ids.index(end, example.ids.index(cursor)))
        assert list(example.weights[question]) == [0 if token in markers else 0.3 for token in example.ids[question]]


def test_held_out_commits_and_files_stay_out_of_training():
    """With `--until`, a held-out commit may well change a training file."""
    documents = tuple(
        Document(f"{side}.py", "python", tiny.source(0).replace("total", f"{side}_file"), split=side)
        for side in ("train", "validation", "test")
    )

    def commits(side, path):
        revision = Revision.between(path, "python", BEFORE, BEFORE.replace("old", f"{side}_commit"))
        return [Commit(side, (revision,))] * 200  # a short history would be drawn too seldom

    history = EditHistory(
        {
            "train": commits("train", "train.py"),
            "validation": commits("validation", "validation.py"),
            "test": commits("test", "train.py") + commits("test", "validation.py"),
        }
    )
    setup = StreamSetup(None, rewriting(None).builder, Languages(), 0.0, 0)
    streams = EditSource(history, Corpus(documents), EditSettings()).add_to(None, setup)
    for side, stream in (("train", streams.train), ("validation", streams.validation)):
        examples = [example for position in range(30) for example in stream.examples(position)]
        text = "".join(BUILDER.tokenizer.decode(example.ids) for example in examples)
        found = re.findall(r"(?:train|validation|test)_(?:file|commit)", text)
        assert set(found) == {f"{side}_file", f"{side}_commit"}


def test_the_layout():
    context = EditContext("top\na = 1\nb = a\nend\n", 4, 16, 5, "a.py", (Change("x\n", "y\n"),))
    assert BUILDER.tokenizer.decode(BUILDER.prompt(context).ids) == (
        "<|edit_start|>x\n<|edit_end|>y\n<|fim_suffix|>end\n<|fim_prefix|>"
        "<|edit_start|>top\na<|cursor|> = 1\nb = a\n<|edit_end|>"
    )
