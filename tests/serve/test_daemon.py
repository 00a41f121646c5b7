"""One daemon answers all editors. It leaves when it is unused, and the editors do not notice when it is replaced."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import weakref
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client
from pathlib import Path

import psutil
import pytest
import tiny
from editor import TYPED, Editor
from serving import wait_until

import repotune
from repotune.app.serving.projects import Projects
from repotune.app.serving.services import Served
from repotune.serve.daemon import client
from repotune.serve.daemon.messages import address_file, daemon_folder, log_file

IMPATIENT = "from repotune.app.serving.daemon import *; main(Patience(1.5, 0.3, 0.1))"


@pytest.fixture(autouse=True)
def own_daemon(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("s")))
    yield
    client.stop()


@pytest.fixture
def served(base):
    return (base, "--threshold", "0")


def daemon():
    return psutil.Process(client.status()["pid"])


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def has_noticed(editor):
    return not psutil.Process(editor.process.pid).net_connections("unix")


def test_editors_that_start_at_once_share_one_daemon_and_each_project_has_its_index(served, repo, tmp_path, cli):
    other = tiny.repository(tmp_path / "other", files=3)
    racing = [subprocess.Popen(tiny.command("lsp", *served), stdin=subprocess.DEVNULL) for _ in range(2)]
    with (
        Editor(*served, "--repo", repo) as first,
        Editor(*served, "--repo", repo.name, cwd=repo.parent) as second,
        Editor(*served, "--repo", other) as third,
    ):
        assert [racer.wait(60) for racer in racing] == [0, 0]
        assert first.suggestions() == second.suggestions() == third.suggestions() == ["ne:"]
        wait_until(lambda: {project["state"] for project in client.status()["projects"]} == {"ready"})
        projects = json.loads(cli("status", "--json")[1])["projects"]
        assert sorted((project["files"], project["editors"]) for project in projects) == [(0, 0), (3, 1), (24, 2)]
        assert str(other) in cli("status")[1]
        mapped = [mapping.path for mapping in daemon().memory_maps(grouped=False)]
        assert sum(path.endswith(".packed") for path in mapped) == 1
        assert not any("torch" in path for path in mapped)
        assert not any("numpy" in mapping.path for mapping in psutil.Process(first.process.pid).memory_maps())
    assert "total" not in log_file().read_text()


@pytest.mark.parametrize("ending", ["stop", "crash"])
def test_an_editor_goes_on_with_its_latest_text_after_the_daemon_has_ended(served, cli, ending):
    with Editor(*served) as editor:
        assert editor.suggestions() == ["ne:"]
        editor.type(TYPED.replace("is No", "is Non"))
        old = daemon()
        if ending == "stop":
            assert cli("stop")[1] == "The daemon has stopped.\n"
        else:
            old.suspend()
            lost = editor.request("workspace/executeCommand", command="repotune.why")
            editor.send(b" " * 100_000)  # this is more than a pipe holds, so the relay has passed the request on
            old.kill()
            assert editor.reply_to(lost)["error"]["code"] == -32801
        wait_until(lambda: has_ended(old) and has_noticed(editor))
        if ending == "stop":
            assert cli("status")[1] == cli("stop")[1] != ""
            assert json.loads(cli("status", "--json")[1]) == {"running": False}
        assert editor.suggestions(character=19) == ["e:"]
        assert daemon() != old


def test_a_newer_install_takes_over_and_the_older_ones_editors_follow(served, tmp_path):
    with Editor(*served) as older:
        old = daemon()
        shutil.copytree(Path(repotune.__file__).parent, tmp_path / "repotune")
        with Editor(*served, env=os.environ | {"PYTHONPATH": str(tmp_path)}) as newer:
            assert newer.suggestions() == ["ne:"]
            wait_until(lambda: has_ended(old) and has_noticed(older))
            new = daemon()
            assert older.suggestions() == ["ne:"]
            assert daemon() == new and new.environ()["PYTHONPATH"] == str(tmp_path)


def test_an_editor_with_other_surroundings_is_served_alone_or_by_a_new_daemon(served):
    otherwise = os.environ | {"OMP_NUM_THREADS": "2"}
    with Editor(*served), Editor(*served, env=otherwise, stderr=subprocess.PIPE) as other:
        assert b"OMP_NUM_THREADS" in other.process.stderr.readline()
        assert other.suggestions() == ["ne:"]
        assert [project["editors"] for project in client.status()["projects"]] == [1]
    wait_until(lambda: not daemon().net_connections("unix")[1:])
    with Editor(*served, env=otherwise):
        assert daemon().environ()["OMP_NUM_THREADS"] == "2"


def test_a_config_that_is_broken_at_reconnecting_fails_requests_and_not_the_editor(served, tmp_path):
    config = tiny.write_files(tmp_path, {"config.yaml": "seed: 1"}) / "config.yaml"
    with Editor(*served, "-c", config) as editor:
        client.stop()
        wait_until(lambda: has_noticed(editor))
        config.write_text("seed: [")
        for _ in range(7):
            assert "error" in editor.ask("workspace/executeCommand", command="repotune.why")
        assert editor.ask("shutdown")["result"] is None


def test_restarting_an_editor_takes_up_new_weights_in_the_same_folder(base, tmp_path):
    model = shutil.copytree(base, tmp_path / "model")
    with Editor(model, "--threshold", "0") as editor:
        assert editor.suggestions() == ["ne:"]
    tiny.model_folder(model, seed=3)
    wait_until(lambda: not client.status()["projects"][0]["editors"])
    with Editor(model, "--threshold", "0") as editor:
        assert editor.suggestions() != ["ne:"]


def test_an_idle_editor_is_let_go_and_the_daemon_then_exits(served):
    # It starts to count at once, so a connection keeps it until the editor has come.
    impatient = subprocess.Popen([sys.executable, "-c", IMPATIENT])
    held = []
    wait_until(lambda: held.append(client._connect()) or held[-1])
    with Editor(*served) as editor:
        held[-1].close()
        assert editor.suggestions() == ["ne:"]
        assert daemon().pid == impatient.pid
        assert impatient.wait(60) == 0
        assert editor.ask("shutdown")["result"] is None
        assert client.status() is None


def test_projects_share_weights_and_caches_which_go_with_the_last_of_them(base, repo, tmp_path):
    projects = Projects()
    copy = shutil.copytree(base, tmp_path / "copy")
    first = projects.open("a", Served(str(base), [repo], is_personal=True), repotune.Settings()).result()
    second = projects.open("b", Served(str(copy), is_personal=True), repotune.Settings()).result()
    assert first.engine is second.engine
    wait_until(first.watcher.ready.is_set)
    model = weakref.ref(first.engine.model)
    index = weakref.ref(first.model.index)
    del first, second
    projects.leave("a")
    projects.free_unused(60)
    assert len(projects) == 2
    wait_until(lambda: projects._host.worker.scheduler.is_idle)
    wait_until(lambda: projects.free_unused(0) or index() is None)
    assert len(projects) == 1 and model() is not None
    projects.leave("b")
    wait_until(lambda: projects.free_unused(0) or model() is None)


def test_only_a_caller_with_the_key_from_the_private_folder_gets_in(served):
    with Editor(*served) as editor:
        address = json.loads(address_file().read_text())["address"]
        assert {stat.S_IMODE(folder.stat().st_mode) for folder in (daemon_folder(), Path(address).parent)} == {0o700}
        with pytest.raises(AuthenticationError):
            Client(address, authkey=b"a guess")
        with Client(address):  # one that says nothing holds nobody up
            assert client.status()
        for nonsense in (b"[1]", b"{", b'{"method": "textDocument/didChange", "params": 1}', b"[" * 5000):
            editor.send(nonsense)
        assert editor.suggestions() == ["ne:"]


def test_a_mistake_in_the_arguments_ends_the_command_and_not_the_daemon(served, tmp_path):
    (tmp_path / "bad.yaml").write_text("serve: {treshold: 1}")
    with Editor(*served) as editor:
        for arguments, message in ((["./missing"], "missing"), (["-c", "bad.yaml"], "serve.threshold")):
            done = tiny.run_command("lsp", *arguments, cwd=tmp_path, stdin=subprocess.DEVNULL)
            assert done.returncode == 2 and message in done.stderr
        assert editor.suggestions() == ["ne:"]


@pytest.mark.parametrize("asked", [True, False])
def test_an_editor_can_have_a_process_of_its_own_and_gets_one_if_no_daemon_can_start(served, asked):
    if not asked:
        daemon_folder().parent.write_text("a file")
    with Editor(*served, *["--no-daemon"] * asked) as editor:
        assert editor.suggestions() == ["ne:"]
        assert client.status() is None


def test_a_daemon_that_hangs_is_ended_by_force(served, monkeypatch):
    with Editor(*served):
        hanging = daemon()
    hanging.send_signal(signal.SIGSTOP)
    monkeypatch.setattr(client, "_ANSWER_SECONDS", 0.2)
    with pytest.raises(client.NoDaemon, match="repotune stop"):
        client.status()
    assert client.stop() and has_ended(hanging)
