"""These tests check what holds for the command line as a whole."""

import io
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import tiny
import typer

import repotune
from repotune.cli import app

COMMANDS = [name for name in typer.main.get_command(app).commands if name != "draft"] + ["draft dump", "draft train"]


def test_the_version_is_printed_without_loading_torch():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "repotune", "--version"], capture_output=True)
    assert (done.returncode, done.stdout.decode()) == (0, f"repotune {version('repotune')}\n")
    assert b" torch\n" not in done.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_help_is_in_plain_words(cli, command):
    code, out, _ = cli(*command.split(), "--help")
    assert (code, "-c, --config PATH" in out) == (0, command not in ("refresh", "setup", "stats", "status", "stop"))
    assert not re.search(r"<(str|int|float|path|list)|\{[A-Z]", out)


@pytest.mark.parametrize("command", ["scan", "fit", "export", "eval"])
def test_a_name_that_is_too_long_gets_one_message(cli, command):
    code, _, err = cli(command, "x" * 300)
    assert code == 2 and "Traceback" not in err and re.search("too long|does not exist|neither|not a run", err)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", [["scan"], ["examples", "-n", "200"]])
def test_a_full_disk_gets_one_message(repo, arguments):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(tiny.command(*arguments, repo), stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n"), "No space left" in done.stderr) == (2, 1, True)


def test_a_tilde_is_the_home_folder_in_flags_arguments_and_python(cli, repo, base, quick, tmp_path, monkeypatch):
    home = tiny.write_files(tmp_path / "home", {"c.yaml": "device: cpu", "a.py": "import logg\n"})
    (home / "repo").symlink_to(repo)
    (home / "base").symlink_to(base)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path)
    assert repotune.fit("~/repo", quick(), base="~/base", out="~/run").folder == home / "run"
    assert repotune.load("~/run").provenance.generation == 1
    assert cli("scan", "~/repo", "--config=~/c.yaml")[0] == 0
    assert cli("complete", "~/run", "~/a.py:1:12")[0] == 0
    assert cli("export", "~/run", "--out=~/out")[0] == 0
    assert (home / "out/model.gguf").is_file() and not (tmp_path / "~").exists()


@pytest.mark.parametrize("typed", ["", " \n\n"])
def test_sample_says_so_when_it_gets_no_prompt(cli, base, monkeypatch, typed):
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    code, out, err = cli("sample", base, "--mode", "base")
    assert (code, out, "--prompt" in err) == (2, "", True)
