"""What the language server decides for our plugins. tests/editors has the plugins themselves."""

import json
import os
import shutil
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lsprotocol import types
from pygls.workspace import Workspace
from serving import wait_until

from repotune.core.progress import bar, latest_wait
from repotune.core.runs.activity import announced, training_stage
from repotune.core.runs.registry import register
from repotune.core.runs.run import Run
from repotune.core.runs.usage import UsageCount, UsageLog, usage_tables
from repotune.errors import ConfigError
from repotune.features.edits.word_edits import word_edits
from repotune.serve.counting import UsageWriter
from repotune.serve.plugins.commands import report_page, training_command
from repotune.serve.plugins.retention import AcceptedText
from repotune.serve.protocols.lsp import EditorServer
from repotune.serve.protocols.lsp_positions import offset_of, position_of
from repotune.serve.suggester import ModelChoice
from repotune.serve.switches import SwitchFile

SOURCE = "import a\n\nx = f(1)\ny = f(1)\nz = 3\n"


@pytest.fixture(autouse=True)
def own_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


@pytest.mark.parametrize(
    ("later", "is_kept"),
    [
        (SOURCE, True),
        ("import b\nimport c\n" + SOURCE + "more\n", True),
        (SOURCE.replace("y = f(1)", "if x:\n    y = f( 1 ) + 2"), True),
        (SOURCE.replace("\n", "\r\n"), True),
        (SOURCE.replace("x = f(1)\n", ""), True),
        (SOURCE.replace("y = f(1)", "y = "), False),
        (SOURCE.replace("y = f(1)", "y = f(2)"), False),
        (SOURCE.replace("y = f(1)\n", ""), False),
        ("", False),
    ],
)
def test_accepted_text_is_kept_only_on_its_own_lines(later, is_kept):
    assert AcceptedText(SOURCE, SOURCE.rindex("f(1)"), "f(1)").is_kept_in(later) == is_kept


def test_a_suggestion_counts_once_and_is_either_accepted_or_partly_accepted(tmp_path):
    writer = UsageWriter(UsageLog(tmp_path / "usage.sqlite"))
    whole, partly = (writer.tally_for("a.py", 0.9, 0) for _ in range(2))
    for tally in (whole, partly):
        tally.shown()
        tally.accepted(4, is_whole=False)
        tally.accepted(3, is_whole=False)
        writer.write()
    whole.accepted(6)
    whole.accepted(6)
    [row] = usage_tables(writer.read())["language"]
    counted = {"shown": 2, "accepted": 1, "partly_accepted": 1, "characters": 15, "checked": 0, "kept": 0}
    assert row == {"language": "python", **counted}


def test_stats_finds_the_run_of_the_working_folder(cli, fitted, repo, tmp_path, monkeypatch):
    run = shutil.copytree(fitted.folder, tmp_path / "run", symlinks=True, ignore=shutil.ignore_patterns("usage.*"))
    register(Run.open(run))
    UsageLog.of(Run.open(run)).add([UsageCount("2027-01-01", "python", 1, 12, 5, 3, 40, 1, 4, 2)])
    monkeypatch.chdir(repo)
    assert cli("stats")[1].splitlines()[1].split() == ["2027-01-01", "5", "3", "60%", "1", "2", "of", "4", "40"]


def editor_with(root, *files):
    server = EditorServer(None)
    server.protocol._workspace = Workspace(root.as_uri())
    for file in files:
        server.workspace.put_text_document(types.TextDocumentItem(file.as_uri(), file.suffix[1:], 1, "x"))
    return server


def test_a_switch_holds_in_every_editor_and_keeps_its_files_out_of_the_context(tmp_path):
    files = [tmp_path / name for name in ("a.py", "b.go", "private/c.py", "private_too/d.py")]
    server = editor_with(tmp_path, *files)
    SwitchFile().change(lambda switches: switches.off_for("go").off_in(tmp_path / "private"))
    cursors = [server.cursor_at(file.as_uri(), types.Position(0, 1)) for file in files]
    assert [cursor is not None for cursor in cursors] == [True, False, False, True]
    assert [file.path for file in cursors[0].files] == [str(files[3])]
    SwitchFile().change(lambda switches: switches.on_for(files[2], "py"))
    assert [server.why_off(file.as_uri()) for file in files[1:3]] == ["Suggestions are off for go.", None]


def test_an_hour_ends(tmp_path, monkeypatch):
    SwitchFile().change(lambda switches: switches.off_for_an_hour())
    server = editor_with(tmp_path)
    assert "off until" in server.why_off(None)
    later = time.time() + 3601
    monkeypatch.setattr("time.time", lambda: later)
    assert server.why_off(None) is None


def test_damaged_switches_silence_all_and_say_so(tmp_path):
    SwitchFile().change(lambda switches: switches.off_in(tmp_path))
    SwitchFile().path.write_text("{")
    assert "switches.json is damaged" in editor_with(tmp_path).why_off(None)


def test_training_is_seen_from_its_repository_alone_and_only_while_its_process_lives(tmp_path):
    with announced([tmp_path / "app"]), bar("Training", 200) as advance:
        advance(80, "")
        wait_until(lambda: training_stage([tmp_path / "app/src"]) == "Training 40%")
        assert training_stage([tmp_path / "apple"]) is None
        with pytest.raises(ConfigError, match="already"):
            training_command(ModelChoice("base", [tmp_path / "app"]))
        [note] = (tmp_path / "state").rglob(f"{os.getpid()}.json")
        left_by_a_crash = json.loads(note.read_text()) | {"started": 1}
    assert latest_wait() is None and not note.exists()
    note.write_text(json.dumps(left_by_a_crash))
    assert training_stage([tmp_path / "app"]) is None


def test_a_base_is_fitted_outside_the_repository_and_a_run_is_refreshed(fitted, repo, tmp_path):
    *command, out = training_command(ModelChoice("some/base", [repo]))
    assert command == [sys.executable, "-P", "-m", "repotune", "fit", str(repo), "--base", "some/base", "--out"]
    assert out.startswith(str(tmp_path / "data"))
    run = ModelChoice(str(fitted.folder), [repo])
    assert training_command(run)[-2:] == ["refresh", str(fitted.folder)]
    assert report_page(run).samefile(fitted.folder / "report.html")
    with pytest.raises(ConfigError, match="no repository"):
        training_command(ModelChoice("some/base"))


_CODE = st.lists(st.sampled_from(["a", "bc", " ", "(", "😀", "\r\n", "\t"]), max_size=12).map("".join)


@given(_CODE, _CODE)
def test_word_edits_give_the_new_text_and_do_not_touch(old, new):
    source = f"above\r\n{old}"
    span = types.Range(types.Position(1, 0), position_of(source, len(source), "utf-16"))
    end_of_earlier = len(source) + 1
    result = source
    for edit in reversed(word_edits(source, span, new, "utf-16")):
        start, end = (offset_of(source, position, "utf-16") for position in (edit.range.start, edit.range.end))
        assert end < end_of_earlier
        result = result[:start] + edit.new_text + result[end:]
        end_of_earlier = start
    assert result == f"above\r\n{new}"
