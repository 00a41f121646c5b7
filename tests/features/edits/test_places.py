from pathlib import Path

import pytest

from repotune.core.corpus.languages import Languages
from repotune.features.edits.places import NextPlaces

OTHERS = {"b.py": "# ship(1)\nprint('雪', ship(2), ship)\n", "c.py": "def ship():\n    ship()\n", "d.go": "ship(3)\n"}


def after(name, *versions):
    places = NextPlaces(Languages())
    for text in versions:
        places.note(Path(name), text)
    return places


def next_place(places, files):
    return places.next(lambda name: [(Path(path), text) for path, text in files.items()])


@pytest.mark.parametrize(
    ("name", "definition", "use"),
    [
        ("a.py", "def ship(a):\n    pass\n", "ship(1)\n"),
        ("a.go", "package a\nfunc ship(a int) {}\n", "package a\nvar b = ship(1)\n"),
        ("a.rs", "struct ship {}\n", "fn f(a: ship) {}\n"),
        ("a.c", "int ship(int a) { return a; }\n", "int b = ship(1);\n"),
        ("a.ts", "class A { ship(a: number) {} }\n", "a.ship(1);\n"),
        ("a.cs", "class A { void ship(int a) {} }\n", "a.ship(1);\n"),
        ("a.rb", "def ship(a)\nend\n", "ship 1\n"),
        ("a.kt", "fun ship(a: Int) {}\n", "val b = ship(1)\n"),
        ("a.swift", "func ship(a: Int) {}\n", "let b = ship(a: 1)\n"),
        ("a.php", "<?php function ship($a) {}\n", "<?php ship(1);\n"),
        ("a.lua", "function ship(a) end\n", "ship(1)\n"),
        ("a.sh", "ship() { ls; }\n", "ship 1\n"),
        ("a.py", "ship = 3\n", "print(ship)\n"),
        ("a.js", "const ship = 3;\n", "f(ship);\n"),
        ("a.tsx", "export const ship = (a: number) => a;\n", "ship(1);\n"),
        ("a.vue", "<script>\nconst ship = (a) => a;\n</script>\n", "<script>\nship(1);\n</script>\n"),
        ("a.scala", "def ship(a: Int) = a\n", "val b = ship(1)\n"),
        ("a.dart", "int ship(int a) { return a; }\n", "var b = ship(1);\n"),
        ("a.zig", "fn ship(a: u8) void {}\n", "const b = ship(1);\n"),
        ("a.ex", "def ship(a) do\n  a\nend\n", "Dock.ship(1)\n"),
        ("a.hs", "ship a = a\n", "b = ship 1\n"),
        ("a.tf", 'resource "kind" "ship" {\n}\n', "locals {\n  b = kind.ship\n}\n"),
        ("a.sv", "module ship(input a);\nendmodule\n", "module m;\n  ship s(b);\nendmodule\n"),
        ("a.f90", "subroutine ship(a)\nend subroutine\n", "program p\ncall ship(1)\nend program\n"),
        ("a.sql", "CREATE TABLE ship (a INT);\n", "SELECT a FROM ship;\n"),
        ("a.css", "@keyframes ship { to { top: 0; } }\n", "p { animation: ship 1s; }\n"),
        ("a.html", '<input id="ship">\n', '<label for="ship">Ship</label>\n'),
        ("a.ps1", "function ship($a) { $a }\n", "ship 1\n"),
    ],
)
def test_a_rename_leads_to_a_use_in_another_file(name, definition, use):
    place = next_place(after(name, definition, definition.replace("ship", "send")), {f"other/{name}": use})
    assert (use[slice(*place.span)], place.cause.new.name) == ("ship", "send")


def test_a_local_variable_is_no_definition():
    versions = [f"def f():\n    {name} = 1\n" for name in ("ship", "send")]
    assert next_place(after("a.py", *versions), OTHERS) is None


def test_a_name_typed_in_steps_is_one_rename_and_typed_back_is_none():
    versions = [f"def {name}(a):\n    pass\n" for name in ("ship", "", "s", "send")]
    place = next_place(after("a.py", *versions), OTHERS)
    assert (place.file.name, place.span, place.cause.new.name) == ("b.py", (21, 25), "send")
    assert next_place(after("a.py", *versions), OTHERS | {"b.py": ""}) is None
    assert next_place(after("a.py", *versions, versions[0]), OTHERS) is None


def test_a_new_parameter_leads_to_each_call_once():
    places, files = after("a.py", "def ship(a): pass\n", "def ship(a, b): pass\n"), {"b.py": OTHERS["b.py"]}
    place = next_place(places, files)
    assert place.span == (21, 25)
    places.visit(place)
    assert next_place(places, files) is None
