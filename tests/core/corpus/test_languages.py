import pytest
import tiny

from repotune.core.config.sections import CorpusSettings, ExampleSettings
from repotune.core.corpus import languages as module
from repotune.core.corpus.document import Document
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import scan
from repotune.finetune.holes import draw_holes

LANGUAGES = Languages()
BODY = '{\n    show("雪", total);\n    count(total);\n}\n'
SCRIPT = f'<template>\n  <p>雪</p>\n</template>\n<script setup lang="ts">\nfunction f(total: number) {BODY}</script>\n'
CALLS = '  show("雪", total)\n  count(total)\n'
CALL = 'show("雪", total)'

# A file's name, its text, and a node that must become a hole.
SAMPLES = [
    ("a.cs", f"class A {{\nvoid F(int total) {BODY}}}\n", CALL),
    ("a.kt", f"fun f(total: Int) {{\n{CALLS}}}\n", CALL),
    ("a.swift", f"func f(total: Int) {{\n{CALLS}}}\n", CALL),
    ("a.php", f"<?php\nfunction f($total) {BODY}", CALL),
    ("a.rb", f"def f(total)\n{CALLS}end\n", CALL),
    ("a.scala", f"def f(total: Int) = {{\n{CALLS}}}\n", CALL),
    ("a.lua", f"function f(total)\n{CALLS}end\n", CALL),
    ("a.sh", 'f() {\n  show "雪" total\n  count total\n}\n', 'show "雪" total'),
    ("a.sql", "SELECT '雪', count(total)\nFROM orders\nWHERE total > 1;\n", "count(total)"),
    ("a.dart", f"void f(int total) {BODY}", CALL),
    ("a.zig", f"fn f(total: u8) void {BODY}", CALL),
    ("a.ex", f"def f(total) do\n{CALLS}end\n", CALL),
    ("a.hs", 'f total = do\n  show "雪" total\n  count total\n', 'show "雪" total'),
    ("a.tf", f"locals {{\n  name = {CALL}\n  size = count(total)\n}}\n", CALL),
    ("a.sv", f"module m;\ninitial begin\n  {CALL};\n  count(total);\nend\nendmodule\n", CALL),
    ("a.f90", f"subroutine f(total)\n  name = {CALL}\n  size = count(total)\nend subroutine\n", CALL),
    ("a.html", '<ul>\n  <li id="a">雪</li>\n  <li id="b">two</li>\n  <li>three</li>\n</ul>\n', '<li id="b">two</li>'),
    ("a.css", 'p {\n  content: "雪";\n  margin: 0 auto;\n}\n', "margin: 0 auto"),
    ("a.ps1", 'function F($total) {\n  Show "雪" $total\n  Count $total\n}\n', "Count $total"),
    ("a.sol", f"contract A {{\nfunction f(uint total) public {BODY}}}\n", CALL),
    ("a.vue", SCRIPT, CALL),
    ("a.svelte", SCRIPT, CALL),
]


@pytest.mark.parametrize(("path", "text", "node"), SAMPLES, ids=[sample[0] for sample in SAMPLES])
def test_holes_follow_the_syntax(path, text, node):
    document = Document(path, LANGUAGES.of(path), text)
    holes = draw_holes([document], LANGUAGES, ExampleSettings(mix={"node": 1}), 20, 0)
    assert node in {hole.middle.rstrip(";") for hole in holes if hole.kind == "node"}


PROSE = "The parser reads each file in turn, and it doesn't stop until all of them are done.\n" * 9
COBOL = "PROCEDURE DIVISION.\n    MOVE ZERO TO TOTAL\n    PERFORM ADD-ONE UNTIL DONE\n    STOP RUN.\n"


@pytest.mark.parametrize(
    ("path", "text", "language"),
    [
        ("core.clj", "(defn total [items]\n  (reduce + (map :price items)))\n", "other"),
        ("pay.cob", COBOL, "other"),
        ("notes.wiki", PROSE, "text"),
        ("notes.wiki", "解析器依次读取每个文件。\n" * 9, "text"),
        ("mesh.obj", "v 0.125 1.250 0.375\n" * 9, "text"),
        ("app.csproj", '<?xml version="1.0"?>\n<Project />\n', "text"),
        ("map.geojson", '{\n "type": "Feature"\n}\n', "text"),
        ("tool.1", ".TH TOOL\n.SH NAME\n", "text"),
        ("CODEOWNERS", "* @team\n", "text"),
        ("bin/deploy", "#!/usr/bin/env -S PYTHONSAFEPATH=1 python3.12 -u\nimport os\n", "python"),
        ("bin/deploy", "#! /bin/bash -e\nls\n", "shell"),
        ("bin/report", "#!/usr/bin/awk -f\n{ print }\n", "other"),
        ("run.py", "#!/bin/sh\n", "python"),
    ],
)
def test_a_file_that_its_name_does_not_place(path, text, language):
    assert LANGUAGES.of(path, text) == language


def test_a_repository_in_an_unknown_language_is_code(tmp_path, caplog):
    caplog.set_level("INFO", "repotune")
    files = {f"core_{number}.clj": tiny.source(number) for number in range(3)} | {"NOTES.wiki": PROSE}
    corpus = scan([tiny.write_files(tmp_path, files)], CorpusSettings())
    assert {document.path for document in corpus.documents if document.code} == files.keys() - {"NOTES.wiki"}
    assert "Files in .clj are" in caplog.text


def test_scan_names_the_extra_that_has_a_missing_grammar(tmp_path, caplog, monkeypatch):
    caplog.set_level("INFO", "repotune")
    monkeypatch.setattr(module, "_is_installed", lambda reference: "fortran" not in reference)
    corpus = scan([tiny.write_files(tmp_path, {"a.f90": "a = 1\nb = 2\nc = 3\n" * 9})], CorpusSettings())
    assert "Holes in fortran" in caplog.text and "[languages]" in caplog.text
    holes = draw_holes(corpus.part("train"), LANGUAGES, ExampleSettings(mix={"node": 1}), 1, 0)
    assert {hole.kind for hole in holes} == {"lines"}
