"""`setup --install` where it cannot work, and `doctor --editor`."""

import json
import shlex
import shutil

import pytest
import tiny
from editor import TYPED, Editor

from repotune.serve.switches import SwitchFile


@pytest.fixture
def doctor(cli, home):
    def run(path):
        code, out, _ = cli("doctor", "--editor", path, "--json")
        checks = {check["name"]: check for check in json.loads(out)["checks"]}
        assert code == (not all(check["passed"] for check in checks.values()))
        return {name: check["detail"] for name, check in checks.items() if not check["passed"]}

    return run


@pytest.fixture
def app(tmp_path):
    tiny.commit(tmp_path / "app", {"a.py": TYPED * 3, ".env": "A=1\n"})
    return tmp_path / "app"


def test_it_follows_each_link_to_the_one_that_is_broken(doctor, cli, program, base, app, home):
    program("nvim")
    assert cli("setup", "neovim", "--install", "--base", base)[0] == 0
    assert list(doctor(app / "a.py")) == ["editor"]
    with Editor("--base", base, root=app) as editor:
        editor.suggestions()
        assert doctor(app / "a.py") == {}
        assert doctor(app / ".env") == {"language server": "This file holds credentials, so it is left alone."}
        SwitchFile().change(lambda switches: switches.off_in(app))
        next(home.rglob("repotune.lua")).unlink()
        faults = doctor(app)
    assert faults["language server"] == f"Suggestions are off in {app}."
    assert "is gone" in faults["Neovim"] and "setup neovim --install" in faults["Neovim"]


def test_it_names_a_team_server_that_is_down_and_a_run_that_has_gone(doctor, cli, app, fitted, tmp_path):
    assert cli("setup", "jetbrains", "--install", "--server", f"127.0.0.1:{tiny.free_port()}")[0] == 0
    assert "does not answer" in doctor(app)["language server"]
    run = shutil.copytree(fitted.folder, tmp_path / "run", symlinks=True)
    assert cli("setup", "jetbrains", run, "--install")[0] == 0
    shutil.rmtree(run)
    assert f"It has ended, saying: Error: {run}" in doctor(app)["language server"]


def test_jetbrains_gets_a_template_whose_command_answers(cli, home, base, app):
    code, out, _ = cli("setup", "jetbrains", "--install", "--base", base)
    [template] = home.rglob("template.json")
    assert code == 0 and str(template.parent) in out
    *command, lsp, flag, model = shlex.split(json.loads(template.read_text())["programArgs"]["default"])
    with Editor(flag, model, "--threshold", "0", root=app, command=command) as editor:
        assert (lsp, editor.suggestions()) == ("lsp", ["ne:"])
    assert cli("setup", "jetbrains", "--uninstall")[0] == 0 and not template.exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("vscode --install --program no-such-code", "no-such-code is not on the PATH"),
        ("neovim --install --program true", "does not answer as Neovim"),
        ("helix --install", "no plugin for helix"),
        ("jetbrains --install --base ./nowhere", "Choose a base"),
        ("neovim --install --uninstall", "either"),
    ],
)
def test_an_install_that_cannot_work_says_why_and_leaves_nothing(cli, home, arguments, said):
    code, _, error = cli("setup", *arguments.split())
    assert code == 2 and said in error
    assert not list(home.rglob("install.json"))


def test_a_file_of_the_users_own_is_neither_replaced_nor_removed(cli, program, home):
    own = tiny.write_files(home, {".local/share/nvim/site/plugin/repotune.lua": "mine"}) / ".local/share/nvim"
    code, _, error = cli("setup", "neovim", "--install", "--port", 9000)
    assert code == 2 and "not repotune's own" in error
    assert cli("setup", "neovim", "--uninstall", "--program", program("nvim"))[0] == 0
    assert (own / "site/plugin/repotune.lua").read_text() == "mine"
