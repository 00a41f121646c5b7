import pytest
import tiny

from repotune.core.corpus.document import Document, Hole
from repotune.core.corpus.secrets.masking import MASK
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.context.reach import ReachFinder
from repotune.core.prompt.context.signatures import signatures
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.layout import Layout

TOKENIZER = tiny.new_tokenizer(tiny.MARKERS)
ENUM = 'class Category(Enum):\n    """Kinds.\n\nOf goods.\n    """\n    # all\n    BOOKS = 1\n    TOYS = 2\n\n\nx = 1\n'
FUNCTION = "async def surcharge(\n    order, region\n):\n    return 1\n"


def codebase(*texts):
    return Codebase([Document(f"{number}.x", "python", text) for number, text in enumerate(texts)])


def found(above, *texts, below="\n", sent=()):
    reach = ReachFinder(TOKENIZER).find(Hole.at_cursor(above, below, "new.x"), codebase(*texts).index(TOKENIZER), sent)
    return [snippet.text for snippet in signatures(TOKENIZER, reach)]


@pytest.mark.parametrize(
    ("above", "defined", "shown"),
    [
        ("from goods import Category\n", ENUM, "class Category(Enum):\n    BOOKS = 1\n    TOYS = 2\n"),
        ("from fees import surcharge\n", FUNCTION, "async def surcharge(\n    order, region\n):\n"),
        (
            "import { Close } from './a'\n",
            "export function Close(a) {\n\treturn a\n}\n",
            "export function Close(a) {\n",
        ),
        (
            "use crate::Point;\n",
            "pub struct Point {\n    /// Left\n    x: u8,\n}\nfn f() {}\n",
            "pub struct Point {\n    x: u8,\n",
        ),
        ("import app.Color;\n", "public enum Color\n{\n  Red,\n}\n", "public enum Color\n  Red,\n"),
    ],
)
def test_an_imported_name_brings_its_signature_or_members(above, defined, shown):
    assert found(above, defined) == [shown]


def test_an_import_counts_until_it_is_used():
    above = "from fees import (\n    surcharge,\n)\n" + "a = 1\n" * 9
    assert len(found(above, FUNCTION)) == 1
    assert found(above, FUNCTION, below="\nsurcharge(a, a)\n") == []


def test_an_unsaved_buffer_defines_names_too():
    assert len(found("import surcharge\n", "a = 1\n", sent=[Snippet("fees.py", FUNCTION, whole=True)])) == 1


@pytest.mark.parametrize(
    "texts",
    [
        [FUNCTION] * 3,
        ["def surcharge_rate():\n"],
        ["# see def surcharge\n"],
        [f"def surcharge(key='{MASK}'):\n"],
        [f"def surcharge({'a, ' * 100}):\n"],
    ],
    ids=["ambiguous", "a longer name", "a comment", "a secret", "too long"],
)
def test_what_is_not_shown(texts):
    assert found("import surcharge\n", *texts) == []


def test_the_prompt_has_the_members_of_an_imported_enum():
    layout = Layout("qwen", "suffix_first", 1, 200, 40, 400, 1024, whole_lead=True, cursor_context=True)
    builder = PromptBuilder(TOKENIZER, layout, codebase(ENUM, tiny.source(1)))
    hole = Hole.at_cursor("from goods import Category\nitem = Item(\n    kind=", "\n", "new.py")
    assert "    BOOKS = 1\n    TOYS = 2\n" in TOKENIZER.decode(builder.prompt(hole, 8).ids)
