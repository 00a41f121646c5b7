import json
import os
import shutil
import subprocess
import sys
import venv
from importlib.metadata import Distribution, distribution
from pathlib import Path

import httpx
import pytest
import tiny
from editor import TYPED, Editor
from packaging.requirements import Requirement

from repotune.core.model.native.library import usable_builds
from repotune.serve.daemon import client

ROOT = Path(__file__).parents[1]
MAX_LIGHT_BYTES = 250e6
HEAVY = ("torch", "transformers")

in_a_checkout = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")


def install(url, target, scratch):
    # Optimising the kernels takes over a minute. The last -O counts, and CFLAGS would come before setup.py's own.
    environment = os.environ | {"CC": """sh -c 'exec cc "$@" -O0' cc"""}
    pip = [sys.executable, "-m", "pip", "--quiet"]
    building = ["wheel", url, "--no-deps", "--no-build-isolation", "--wheel-dir", scratch]
    subprocess.run([*pip, *building], check=True, env=environment)
    subprocess.run([*pip, "install", *scratch.glob("*.whl"), "--no-deps", "--target", target], check=True)


def copy_requirements(requirements, extras, site, copied):
    """Install what is required from this environment's own files, so that nothing is downloaded."""
    for requirement in map(Requirement, requirements or ()):
        is_wanted = not requirement.marker or any(requirement.marker.evaluate({"extra": one}) for one in ("", *extras))
        if not is_wanted or (requirement.name, *requirement.extras) in copied:
            continue
        copied.add((requirement.name, *requirement.extras))
        package = distribution(requirement.name)
        for file in package.files:
            if ".." not in file.parts and file.locate().is_file():
                (site / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file.locate(), site / file)
        copy_requirements(package.requires, requirement.extras, site, copied)


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    """The light install, in an environment that has nothing but its requirements. This returns its command."""
    if not usable_builds():
        pytest.skip("needs the kernel")
    folder = tmp_path_factory.mktemp("light")
    venv.create(folder / "venv", symlinks=True)
    [site] = folder.glob("venv/lib/*/site-packages")
    install(f"git+{ROOT.as_uri()}#subdirectory=light", site, folder)
    copy_requirements(Distribution.at(next(site.glob("repotune-*.dist-info"))).requires, (), site, set())
    assert sum(file.stat().st_size for file in site.rglob("*")) < MAX_LIGHT_BYTES
    assert not any((site / name).exists() for name in HEAVY)
    return [str(folder / "venv/bin/python"), "-I", "-m", "repotune"]


def run(command, *arguments, **options):
    return subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)


@pytest.fixture(params=[pytest.param("light", marks=in_a_checkout), "full"])
def command(request, tmp_path, monkeypatch):
    """Either install. In the full one, importing torch or transformers fails."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    if request.param == "light":
        yield request.getfixturevalue("light")
    else:
        tiny.write_files(tmp_path / "traps", {f"{name}/__init__.py": "raise SystemExit(99)" for name in HEAVY})
        tiny.write_files(tmp_path / "traps", {"torch/version.py": ""})
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "traps"))
        yield tiny.command()
    client.stop()


@pytest.mark.skipif(not usable_builds(), reason="needs the kernel")
def test_serving_needs_neither_torch_nor_transformers(command, fitted, repo, tmp_path):
    (tmp_path / "typed.py").write_text(TYPED)
    assert run(command, "complete", fitted.folder, "typed.py:3:19").stdout == "ne:\n"
    for arguments in (["scan", repo], ["setup", "neovim", fitted.folder], ["stats", fitted.folder], ["status"]):
        done = run(command, *arguments)
        assert done.returncode == 0, done.stderr
    with Editor(fitted.folder, "--repo", repo, "--threshold", "0", command=command) as editor:
        assert editor.suggestions() == ["ne:"]

    tokenizer = tiny.new_tokenizer(["<|im_start|>", "<|im_end|>"], chat_template=tiny.CHAT_TEMPLATE)
    port = tiny.free_port()
    model = tiny.model_folder(tmp_path / "chatty", tokenizer=tokenizer)
    server = subprocess.Popen([*command, "serve", model, "--repo", repo, "--port", str(port)], stderr=subprocess.PIPE)
    try:
        assert any(b"Serving" in line for line in server.stderr)
        body = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 2}
        assert httpx.post(f"http://127.0.0.1:{port}/v1/chat/completions", json=body, trust_env=False).is_success
    finally:
        server.terminate()
        server.communicate()


@in_a_checkout
def test_the_light_install_names_the_command_that_adds_training(light, fitted, repo, tmp_path):
    (tmp_path / "typed.py").write_text(TYPED)
    in_floats = ["complete", fitted.folder, "typed.py:3:19", "--dtype", "float32"]
    for arguments in (
        ["fit", repo],
        ["refresh", fitted.folder],
        ["eval", fitted.folder],
        ["pretrain", "--preset", "tiny"],
        in_floats,
    ):
        done = run(light, *arguments, cwd=tmp_path)
        assert done.returncode == 2 and "only serves" in done.stderr and " install " in done.stderr, done.stderr
    assert not (tmp_path / "runs").exists()
    assert json.loads(run(light, "doctor", "--json", cwd=tmp_path).stdout)["cpu_kernel"] in usable_builds()


@in_a_checkout
def test_a_wheel_built_from_a_git_url_fits_outside_the_checkout(repo, base, tmp_path):
    install(f"git+{ROOT.as_uri()}", tmp_path / "site", tmp_path)
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    where = subprocess.check_output([sys.executable, "-c", "import repotune; print(repotune.__file__)"], **outside)
    assert where.decode().startswith(str(tmp_path))
    for name in ("playground.js", "vscode/extension.js", "neovim/doc/tags"):
        assert (tmp_path / "site/repotune/bundled" / name).is_file()
    assert bool(list(tmp_path.glob("site/repotune/core/model/native/_kernel_*"))) == bool(usable_builds())
    done = tiny.run_command("fit", repo, "--base", base, "--steps", "2", "--holes", "1", **outside)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "runs" / repo.name / "report.html").is_file()
