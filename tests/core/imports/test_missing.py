import gc
import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st
from importing import accept, check, index_of

from repotune.core.imports.missing import MAX_FILE_CHARACTERS
from repotune.core.imports.parsing import parse, reparse
from repotune.core.prompt.context.snippets import Snippet

INDEX = index_of(
    {
        "a.py": "import json\nfrom pathlib import Path\n",
        "a.ts": "import { Path } from './path'\n",
        "a.go": 'package a\n\nimport "encoding/json"\n',
        "src/lib.rs": "use std::path::Path;\n",
        "A.java": "import java.nio.file.Path;\n",
    }
)
PIECES = [
    "Path",
    "json.Load",
    "import ",
    "use ",
    "from ",
    "mod a {",
    "package a",
    "static ",
    "::",
    "é",
    "🙂",
    "a",
    "\0",
]
PIECES += [*"(){}<>\"'`.,;*#= ", "\n", "\r\n", "//", "/*", "import (\n", "import a", "use a::{", "\ud800"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@pytest.mark.parametrize(
    "text",
    [
        "import abc⟦\r\nimport json⟧\r\n\r\nx = «json.dumps(\r\n1)»\r\n",
        "\ufeff⟦import json\n\n⟧x = «json.dumps(1)»\n",
        "from pathlib import Añ⟦, Path⟧\n\nx = '🙂', «Path()»\n",
    ],
)
def test_the_files_own_line_ends_and_characters_are_kept(text):
    check(INDEX, "b.py", text)


@pytest.mark.parametrize("path", ["b.rb", "b.ipynb", ""])
def test_other_kinds_of_file_get_nothing(path):
    check(INDEX, path, "x = «json.dumps(1)»\n")


def test_a_huge_file_gets_nothing():
    check(INDEX, "b.py", "x = «json.dumps(1)»\n" + "\n" * MAX_FILE_CHARACTERS)


def test_a_use_tree_may_nest_deeper_than_python_recurses():
    nested = "use " + "a::{" * 2000 + "b" + "}" * 2000 + ";"
    check(INDEX, "src/b.rs", f"⟦use std::path::Path;\n\n⟧{nested}\nfn f(a: «Path») {{}}\n")


def test_an_unsaved_buffer_takes_the_place_of_its_file():
    buffer = Snippet("a.py", "import ujson as json\n", whole=True)
    assert accept(INDEX, "b.py", "x = «json.dumps(1)»", [buffer]).startswith("import ujson as json\n")


@pytest.mark.parametrize("is_saved", [True, False])
@pytest.mark.parametrize(("token", "is_imported"), [("latest", True), ("Xk9fQ2mZp7Lw4Rt8Vb3N", False)])
def test_no_import_is_copied_from_a_line_with_a_withheld_literal(is_saved, token, is_imported):
    text = f"import {{ Cart }} from 'https://cdn.example/cart?v={token}'\n"
    index = index_of({"a.ts": text}) if is_saved else INDEX
    buffers = [] if is_saved else [Snippet("c.ts", text, whole=True)]
    added = text + "\n" if is_imported else ""
    assert accept(index, "b.ts", "const a = «new Cart()»", buffers) == added + "const a = new Cart()"


def test_a_definition_is_not_trusted_if_some_files_with_the_name_were_not_read():
    files = {"cart.py": "class Cart: ...\n"}
    check(index_of(files), "b.py", "⟦from cart import Cart\n\n⟧x = «Cart()»\n")
    files |= {f"other_{number}.py": "x = y.Cart\n" for number in range(50)}
    check(index_of(files), "b.py", "x = «Cart()»\n")


def test_a_name_that_most_files_use_without_an_import_is_a_global():
    files = {"a.ts": "import { expect } from 'vitest'\n"} | {f"{name}.ts": "expect(1)\n" for name in "bcd"}
    check(index_of(files), "e.ts", "«expect(2)»\n")


def test_the_caches_do_not_keep_an_index_alive():
    index = index_of({"a.py": "import json\n"})
    check(index, "b.py", "⟦import json\n\n⟧x = «json.dumps(1)»\n")
    reference = weakref.ref(index)
    del index
    gc.collect()
    assert reference() is None


@given(st.lists(st.lists(st.sampled_from(["a = 'é'\n", "def f():\n    b\n", "# 🙂\n", "\n"])).map("".join)))
def test_an_incremental_parse_equals_a_fresh_one(versions):
    for text in versions:
        fresh, incremental = (read("b.py", text).root for read in (parse, reparse))
        assert str(incremental) == str(fresh)
        assert [node.byte_range for node in incremental.children] == [node.byte_range for node in fresh.children]


@pytest.mark.parametrize("path", ["b.py", "b.ts", "b.go", "src/b.rs", "B.java"])
@given(prefix=TEXTS, suggestion=TEXTS, suffix=TEXTS)
def test_broken_code_is_only_ever_added_to_before_the_suggestion(path, prefix, suggestion, suffix):
    suggestion += " Path(json.Load)"
    accepted = accept(INDEX, path, f"{prefix}«{suggestion}»{suffix}")
    assert accepted.endswith(suggestion + suffix)
    characters = iter(accepted.removesuffix(suggestion + suffix))
    assert all(character in characters for character in prefix)
