from random import Random

import pytest
import tiny

from repotune import ConfigError
from repotune.core.config.sections import ExampleSettings, LanguageSettings
from repotune.core.corpus.document import Document
from repotune.core.corpus.holes import HoleFinder
from repotune.core.corpus.languages import Languages
from repotune.finetune.holes import draw_holes

LANGUAGES = Languages()
CALL = 'show("雪🙂█", total)'
BRACES = f"// 中文 🙂 █\nHEAD {{\n    {CALL};\n    count(total);\n}}\n"
SOURCES = {
    "python": f"# 中文 🙂 █\ndef f(total):\n    {CALL}\n    count(total)\n",
    "c": BRACES.replace("HEAD", "void f(int total)"),
    "cpp": BRACES.replace("HEAD", "void A::f(int total)"),
    "javascript": BRACES.replace("HEAD", "function f(total)"),
    "typescript": BRACES.replace("HEAD", "function f(total: number)"),
    "tsx": BRACES.replace("HEAD", "function f(total: number)"),
    "go": "package a\n" + BRACES.replace("HEAD", "func f(total int)").replace(";", ""),
    "rust": BRACES.replace("HEAD", "fn f(total: i32)"),
    "java": "class A {\n" + BRACES.replace("HEAD", "void f(int total)") + "}\n",
}


def holes(text, language="python", languages=LANGUAGES, count=400, **settings):
    return list(draw_holes([Document("f", language, text)], languages, ExampleSettings(**settings), count // 20, 0))


@pytest.mark.parametrize("language", SOURCES)
def test_nodes_are_cut_at_characters_not_bytes(language):
    found = holes(SOURCES[language], language, mix={"node": 1, "siblings": 1})
    assert all(hole.prefix + hole.middle + hole.suffix == SOURCES[language] for hole in found)
    nodes = {hole.middle.rstrip(";") for hole in found if hole.kind == "node"}
    assert {CALL, '"雪🙂█"', "total"} <= nodes
    assert '"雪🙂█", total' in {hole.middle for hole in found if hole.kind == "siblings"}


def test_every_kind_is_what_it_says():
    found = holes(tiny.source(0))
    assert {hole.kind for hole in found} == set(ExampleSettings().mix)
    for hole in found:
        assert (hole.middle == "") == (hole.kind == "empty")
        if hole.kind in ("rest_of_line", "mid_word"):
            assert hole.suffix.startswith("\n")
            assert "\n" not in hole.middle
            assert (hole.prefix[-1:] + hole.middle[0]).isidentifier() or hole.kind == "rest_of_line"


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("", "python"),
        ("# one\n# two\n# three\n# four\n", "python"),
        ("/*\n one\n two\n three\n*/\n", "c"),
        ("def f():\n    pass\n", "python"),
        ("void f() {\n}\n", "c"),
    ],
)
def test_nothing_to_learn_gives_no_holes(text, language):
    assert holes(text, language) == []


@pytest.mark.parametrize(("text", "language"), [("def f(:\n" + tiny.source(0), "python"), (tiny.source(0), "text")])
def test_without_a_tree_holes_come_from_lines(text, language):
    assert {hole.kind for hole in holes(text, language)} == {"rest_of_line", "lines", "mid_word", "span", "empty"}


def test_parsing_has_a_time_limit():
    class Hurried(Languages):
        def parse(self, name, text):
            return super().parse(name, text, seconds=1e-4)

    text = tiny.source(0, 3000)
    assert Hurried().parse("python", text) is None
    hole = HoleFinder(Document("f", "python", text), Hurried(), 200).draw({"node": 1}, 0, 500, Random(0))
    assert hole.kind == "lines"


def test_a_user_can_add_a_grammar():
    added = Languages({"starlark": LanguageSettings(extensions="bzl", grammar="tree_sitter_python:language")})
    assert added.of("rules.BZL") == "starlark"
    assert "node" in {hole.kind for hole in holes(tiny.source(0), "starlark", added)}
    with pytest.raises(ConfigError, match="pip install tree-sitter-nothing"):
        Languages({"x": LanguageSettings(grammar="tree_sitter_nothing:language")})
