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


DOCKS = {
    "py": ("class Dock:\n    def ship(self): pass\n", "class Mail:\n    def ship(self): pass\n"),
    "ts": ("class Dock { ship() {} }\n", "class Mail { ship() {} }\n"),
    "java": ("class Dock { void ship() {} }\n", "class Mail { void ship() {} }\n"),
    "go": ("package a\nfunc (d *Dock) ship() {}\n", "package a\nfunc (m Mail) ship() {}\n"),
    "rs": ("impl Dock { fn ship(&self) {} }\n", "impl<T> Mail<T> { fn ship(&self) {} }\n"),
    "rb": ("class Dock\n  def ship\n  end\nend\n", "class Mail\n  def ship\n  end\nend\n"),
}


@pytest.mark.parametrize(
    ("ending", "use"),
    [
        ("py", "x = TYPE()\nx.ship()\n"),
        ("py", "def f(x: TYPE):\n    x.ship()\n"),
        ("py", "x = Mail()\nx = Dock()\nx = lib.TYPE(1)\nx.ship()\n"),
        ("py", "TYPE().ship()\n"),
        ("py", "class Sub(TYPE):\n    def f(self):\n        self.ship()\n"),
        ("py", "class A:\n    def f(self):\n        self.x = TYPE()\n    def g(self):\n        self.x.ship()\n"),
        ("ts", "const x = new TYPE();\nx?.ship();\n"),
        ("java", "class A { void f(TYPE x) { x.ship(); } }\n"),
        ("java", "class A extends TYPE { void f() { ship(); } }\n"),
        ("go", "package a\nfunc f(x *TYPE) { x.ship() }\n"),
        ("go", "package a\nfunc f() {\n\tx := NewTYPE()\n\tx.ship()\n}\n"),
        ("rs", "fn f() { let x = TYPE::new(); x.ship(); }\n"),
        ("rb", "x = TYPE.new\nx.ship\n"),
    ],
)
def test_a_renamed_method_leads_to_its_own_class_alone(ending, use):
    dock, mail = DOCKS[ending]
    places = after(f"dock.{ending}", dock, dock.replace("ship", "send"))
    for name, is_offered in {"Dock": True, "Mail": False, "FromALibrary": False}.items():
        files = {f"mail.{ending}": mail, f"use.{ending}": use.replace("TYPE", name)}
        assert (next_place(places, files) is not None) == is_offered, name


def test_an_unknown_receiver_is_offered_only_if_no_other_class_has_the_method():
    dock, mail = DOCKS["py"]
    places = after("dock.py", dock, dock.replace("ship", "send"))
    files = {"use.py": "def f(x):\n    x.ship()\n"}
    assert next_place(places, files)
    assert next_place(places, files | {"mail.py": mail}) is None


@pytest.mark.parametrize("changed", ["send(self)", "ship(self, fast)"])
def test_two_classes_of_one_file_are_told_apart(changed):
    text = "".join(DOCKS["py"]) + "Mail().ship()\nDock().ship()\n"
    edited = text.replace("ship(self)", changed, 1)
    assert next_place(after("a.py", text, edited), {"a.py": edited}).line == "Dock().ship()"


def test_a_renamed_function_does_not_lead_to_a_method():
    places = after("dock.py", "def ship(): pass\n", "def send(): pass\n")
    files = {"mail.py": DOCKS["py"][1], "use.py": "import dock\nx.ship()\nMail.ship(x)\ndock.ship()\n"}
    assert next_place(places, files).line == "dock.ship()"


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
    places = after("a.py", "def ship(a): pass\n", "def ship(a, b): pass\n")
    files = {"b.py": OTHERS["b.py"]}
    place = next_place(places, files)
    assert place.span == (21, 25)
    places.visit(place)
    assert next_place(places, files) is None
