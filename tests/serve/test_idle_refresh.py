"""The daemon refreshes a run after new commits, but only while nobody types and on mains power."""

import shutil
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest
import tiny
from editor import Editor
from scores import let_tuning_win
from serving import wait_until

import repotune
from repotune.app.serving import idle_refresh
from repotune.app.serving.idle_refresh import IdleRefresher
from repotune.core.runs.run import Run
from repotune.serve.daemon import client

# Its refresh has the usual priority, or the other tests would starve it.
EAGER_DAEMON = """
from repotune.app.serving import daemon, idle_refresh
idle_refresh.lower_priority = lambda process: None
daemon.main(daemon.Patience(600, 600, 0.1, 1, 0))
"""
SLEEPER = (sys.executable, "-c", "import time; time.sleep(600)")


@pytest.fixture(scope="module")
def made(base, quick, tmp_path_factory):
    root = tiny.repository(tmp_path_factory.mktemp("code"))
    tiny.commit(root, {})
    return root, let_tuning_win(repotune.fit(root, quick(), base=base, out=tmp_path_factory.mktemp("r") / "run").folder)


@pytest.fixture
def copies(made, tmp_path):
    root, run = (shutil.copytree(folder, tmp_path / folder.name) for folder in made)
    Run.open(run).served.update(sources=[str(root)])
    return root, run


@pytest.fixture
def battery(monkeypatch):
    battery = SimpleNamespace(power_plugged=True)
    monkeypatch.setattr(psutil, "sensors_battery", lambda: battery)
    monkeypatch.setattr(idle_refresh, "_REFRESH", SLEEPER)
    return battery


def refreshing(parent):
    [process] = [child for child in parent.children() if {"refresh", SLEEPER[-1]} & set(child.cmdline())]
    return process


def has_status(process, *statuses):
    wait_until(lambda: process.status() in statuses)
    return True


def test_it_waits_for_a_commit_for_quiet_and_for_mains_power(copies, battery):
    root, run = copies
    refresher = IdleRefresher(quiet_seconds=0, seconds_between=3600)
    refresher.look([run])
    assert refresher.describe() is None

    tiny.commit(root, {"app/new.py": tiny.source(90)})
    patient = IdleRefresher(quiet_seconds=3600, seconds_between=0)
    patient.look([run])
    battery.power_plugged = False
    refresher.look([run])
    assert patient.describe() is refresher.describe() is None

    battery.power_plugged = True
    refresher.look([run])
    process = refreshing(psutil.Process())
    assert process.nice() == 19
    battery.power_plugged = False
    refresher.look([run])
    assert has_status(process, psutil.STATUS_STOPPED) and not refresher.is_running
    refresher.close()
    assert not process.is_running()

    battery.power_plugged = True
    tiny.commit(root, {"app/newer.py": tiny.source(91)})
    for _ in range(2):
        refresher.look([run])
    assert refresher.describe() is None  # it is too soon for another


def test_a_key_pauses_a_real_refresh_which_then_goes_on_to_its_judgement(copies, cli, tmp_path, monkeypatch):
    root, run = copies
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    tiny.commit(root, {"app/module_0.py": tiny.source(90), "app/module_1.py": tiny.source(91)})
    daemon = subprocess.Popen([sys.executable, "-c", EAGER_DAEMON])
    held = []
    wait_until(lambda: held.append(client._connect()) or held[-1])
    try:
        with Editor(run, "--refresh-when-idle") as editor:
            wait_until(lambda: client.status()["refresh"])
            process = refreshing(psutil.Process(daemon.pid))
            wait_until(lambda: editor.suggestions() is not None and process.status() == psutil.STATUS_STOPPED)
            assert f"A refresh of {run} is " in cli("status")[1]
            process.wait(180)
            wait_until(lambda: client.status()["refresh"] is None)
        assert Run.open(run).numbers == [1, 2] or Run.open(run).pointer.declined
    finally:
        daemon.terminate()
        daemon.wait()


def test_the_flag_needs_the_daemon(cli):
    code, _, err = cli("lsp", "--refresh-when-idle", "--no-daemon")
    assert code == 2 and "Leave out --no-daemon" in err
