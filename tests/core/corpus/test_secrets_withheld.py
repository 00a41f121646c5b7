"""The second line: a literal that looks like a credential stays in its file, and the author's words are no masks."""

import numpy as np
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from scripted import believing

from repotune.core.config.sections import ExampleSettings
from repotune.core.corpus.document import Document, Hole
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.secrets import MASK, find_withheld, withhold
from repotune.core.corpus.secrets.documents import for_learning, masks_in
from repotune.core.corpus.secrets.names import word_set
from repotune.core.corpus.source_files import mask_secrets
from repotune.core.migrations import to_version_2
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.segment import Segment
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.context.stored import load_index, save_index
from repotune.core.prompt.families import with_edit_markers
from repotune.core.prompt.formats import SPM_CONTINUOUS
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.masks import weights_without_withheld
from repotune.features.datasets.tables import DatasetRow
from repotune.features.edits.changes import Change, EditContext
from repotune.features.edits.history import Commit, Revision
from repotune.features.edits.prompt import EditBuilder
from repotune.features.edits.stream import EditStream
from repotune.finetune.holes import HoleStream

TOKENIZER = with_edit_markers(tiny.new_tokenizer(tiny.MARKERS))
LAYOUT = Layout(SPM_CONTINUOUS, "qwen", 1, 256, 64, 256, 2048, blend=True)
PASSWORD = "Quoz7Zwjx42"
ABOVE = "import vault\nhandle = vault.attach(region)\n"
TEXT = f'{ABOVE}handle.unseal("{PASSWORD}")\nhandle.close()\n'
PASSWORDS = word_set(
    """hunter2 Summer2024 admin123 Welcome1 P@ssw0rd Pa$$word Tr0ub4dor&3 Str0ngPass Winter! blue-falcon-42
    correct-horse-battery-staple correcthorsebatterystaple Blue42Sky 1qaz2wsx xkqjzvbnmw 9f8e7d6c5b4a3928
    Passwört123 dGhpcyBpcyBhIHNlY3JldA== 550e8400-e29b-41d4-a716-446655440000 k3$9x!v<2m(q8z@ Mysql2024"""
)
ORDINARY = word_set(
    """/api/v2/orders/{id} shipping_address #1A2b3C 1.2.3-rc1 gpt-4o-mini claude-3-5-sonnet-20241022 sha256
    %Y-%m-%dT%H:%M:%SZ Qwen/Qwen2.5-Coder-0.5B Qwen2ForCausalLM utf8mb4 AES-256-GCM
    application/x-www-form-urlencoded us-east-1 address_line1 ann@example.com actions/checkout@v4
    text-gray-500 ^[a-zA-Z0-9_]+$ 2024-01-15 Access-Control-Allow-Origin ResourceNotFoundException
    content-security-policy terms-of-service chunk_000000"""
)


@pytest.mark.parametrize("line", ['f("{}".toCharArray())', "echo {} | tool", "%env X={}", "tool -p{} db", "a:{}@db/x"])
def test_no_part_of_a_password_stays_wherever_it_stands(line):
    for password in PASSWORDS:
        text = line.format(password)
        start = text.index(password)
        assert any(low <= start and start + len(password) <= high for low, high in find_withheld(text)), password


@pytest.mark.parametrize(
    "password",
    [
        "Gum Leaf 68",
        "correct horse battery staple",
        "48291736",
        "aB3;x(9]Qz",
        "sunflower*63",
        "terminal_0419",
        "olive-ladder-sonnet",
        "ElephantsRememberEverything",
        "forkliftsneverdance",
    ],
)
def test_a_string_may_be_a_password_as_a_whole(password):
    assert withhold(f"f('{password}')") == f"f('{MASK}')"


def test_ordinary_strings_stay():
    strings = [*ORDINARY, "Order not found", "Hello, world!", "Payment declined by issuer"]
    assert [value for value in strings if find_withheld(f'f("{value}")')] == []


def test_a_name_and_a_phrase_of_the_file_are_no_literals():
    uses = 'kind = "Plum7Tree42"\nstyle = "otter-velvet-canyon"\n'
    assert len(find_withheld(uses)) == 2
    assert find_withheld(f"class Plum7Tree42:\n    otter_count = velvet_size = 1\n{uses}") == []


def context_of(documents, editor_files=(), above=ABOVE):
    """Return the snippets, and the tokens that the counts offer once the start of the password has been typed."""
    prefix = f'{above}handle.unseal("Quoz'
    builder = PromptBuilder(TOKENIZER, LAYOUT, Codebase(documents))
    window = builder.window(Hole.at_cursor(prefix, "\n", "new.py"), editor_files)
    offered = window.counter.followers(TOKENIZER.encode(prefix), 0).tokens
    return "".join(snippet.text for snippet in window.snippets), TOKENIZER.decode(offered.tolist())


@pytest.mark.parametrize("is_saved", [True, False])
def test_another_file_gives_neither_a_snippet_nor_a_count_of_it(is_saved):
    if is_saved:
        snippets, offered = context_of([Document("a.py", "python", TEXT)])
    else:
        snippets, offered = context_of([], [Snippet("a.py", TEXT)])
    assert "handle.close()" in snippets
    assert "Zw" not in snippets and "7" not in offered


def test_the_cursors_own_file_still_gives_it():
    assert "7" in context_of([], above=TEXT + ABOVE)[1]


def test_an_index_that_other_rules_built_loses_it_when_it_is_read(tmp_path, monkeypatch):
    bare = Segment.of_own_file(TOKENIZER, "a.py", TEXT)
    with monkeypatch.context() as earlier:
        earlier.setattr("repotune.core.prompt.context.stored.rules_fingerprint", lambda: "other")
        save_index(RepoIndex.over(TOKENIZER, bare), TOKENIZER, tmp_path / "lookup.npz")
    index, _ = load_index(tmp_path / "lookup.npz", TOKENIZER)
    assert index.text_of("a.py", TOKENIZER) == TEXT.replace(PASSWORD, MASK)


def learned_text(stream):
    examples = [example for position in range(12) for example in stream.examples(position)]
    return "\n".join(TOKENIZER.decode(np.compress(example.weights, example.ids).tolist()) for example in examples)


def holes_of(documents):
    return HoleStream(documents, Languages(), PromptBuilder(TOKENIZER, LAYOUT), ExampleSettings(), 0.5, 0)


def test_no_piece_of_it_is_learned_from_holes_or_edits():
    documents = [Document("a.py", "python", TEXT * 4)]
    commit = Commit("c", (Revision.between("a.py", "python", ABOVE * 2, TEXT * 2),))
    builder = EditBuilder(PromptBuilder(TOKENIZER, LAYOUT))
    edits = EditStream([commit] * 1000, documents, Languages(), builder, 0.5, 0, 0.5)
    for stream in (holes_of(documents), edits):
        learned = learned_text(stream)
        assert "unseal" in learned
        assert not any(piece in learned for piece in ("Q", "Z", "jx", "42", MASK))


def test_a_dataset_teaches_none_even_if_its_hole_cuts_one():
    row = DatasetRow(parts=('f("Quoz7', "Zwjx", '42")\n')).masked()
    assert row.parts == (f'f("{MASK}', MASK, f'{MASK}")\n')
    ids = TOKENIZER.encode(f"雪 Use {PASSWORD} there.")
    weights = weights_without_withheld(TOKENIZER, ids, [1.0] * len(ids))
    assert TOKENIZER.decode(np.compress(weights, ids).tolist()).split() == ["雪", "Use", "there."]


@pytest.mark.parametrize("line", [f'unseal("{PASSWORD}")\n', 'password = "gumleaves"\n'])
def test_an_edit_brings_none_into_another_file(line):
    history = [Change("a = 1\n", "a = 2\n"), Change("todo()\n", line)]
    assert EditContext.at_cursor("todo()\n", "", "b.py", history).history == (history[0],)
    assert EditContext.at_cursor("todo()\n", line, "a.py", history).history == tuple(history)


def test_the_authors_own_word_is_indexed_and_a_mask_beside_it_is_not():
    text = f'password = "Gum!Leaf59"\n{ABOVE}row.level = Level.REDACTED\n'
    [document] = mask_secrets([Document("a.py", "python", text)]).documents
    builder = PromptBuilder(TOKENIZER, LAYOUT, Codebase([document]))
    snippets = builder.window(Hole.at_cursor(ABOVE, "\n", "new.py")).snippets
    assert any("Level.REDACTED" in snippet.text for snippet in snippets)
    assert not any('"REDACTED' in snippet.text for snippet in snippets)

    stored = {"documents": [{"path": "a.py", "text": document.text}], "redactions": [{"path": "a.py", "line": 1}]}
    assert to_version_2.corpus(stored)["documents"][0]["own_words"] == list(document.own_words)


def test_the_authors_own_word_is_suggested_and_learned():
    line = "row.level = Level.REDACTED"
    assert believing(line).complete(f"{line}\n\n{line}\n\nrow.level = ", "\n").text == "Level.REDACTED"
    documents = mask_secrets([Document("a.py", "python", f"{ABOVE}{line}\n" * 4)]).documents
    assert "Level.REDACTED" in learned_text(holes_of(documents))


PIECES = [
    "hunter2",
    "P@ssw0rd",
    "Summer2024",
    MASK,
    "Gum Leaf 68",
    "class ",
    "\\n",
    "\\x41",
    *"\"'`=:/(@#$!-. \n\0雪\ud800é",
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.integers(0, 400))
def test_any_text_keeps_its_lines_and_its_split(text, start):
    start = min(start, len(text))
    document = for_learning(Document("a", "text", text, start=start))
    assert document.text.count("\n") == text.count("\n")
    assert document.text.count("\n", 0, document.start) == text.count("\n", 0, start)
    assert len(masks_in(document)) == document.text.count(MASK)


def test_a_file_can_be_read_from_the_index_without_the_word_of_a_mask():
    index = RepoIndex.of([Document("a.py", "python", TEXT)], TOKENIZER)
    assert index.text_of("a.py", TOKENIZER, gap="") == TEXT.replace(PASSWORD, "")
