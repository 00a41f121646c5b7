import sys
from pathlib import Path

import pytest

import repotune
from repotune.core.shell import command_line


@pytest.mark.parametrize(
    ("platform", "argument", "printed"),
    [
        ("linux", "my runs/app", "'my runs/app'"),
        ("win32", r"C:\runs\app", r"C:\runs\app"),
        ("win32", r"C:\my runs\app", r'"C:\my runs\app"'),
        ("win32", r"C:\R&D", r'"C:\R&D"'),
        ("win32", "C:\\my runs\\", '"C:\\my runs\\\\"'),
        ("win32", 'a"b', '"a""b"'),
        ("win32", "", '""'),
    ],
)
def test_an_argument_is_quoted_for_the_platform(monkeypatch, platform, argument, printed):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        line = command_line("serve", argument)
    assert line == f"serve {printed}"


def test_no_other_module_quotes_a_command():
    sources = Path(repotune.__file__).parent.rglob("*.py")
    quoting = [file.name for file in sources if any(call in file.read_text() for call in ("shlex.join", "shlex.quote"))]
    assert quoting == ["shell.py"]
