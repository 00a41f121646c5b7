import gc
import hashlib
import inspect
import os
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import tiny
import torch
import yaml
from hypothesis import settings
from scores import let_tuning_win

import repotune
from repotune.cli import main
from repotune.core.engine.drafting import DraftPlanner
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.default_base import default_base
from repotune.features.pretrain.params import read_params
from repotune.features.pretrain.tokenizing import tokenize
from repotune.finetune import budget
from repotune.serve.daemon import client

os.environ["HF_HUB_OFFLINE"] = "1"  # every model here is made on the spot
# No test may reach Tinker itself, whatever credentials this machine holds. Those that use it name their stand-in.
os.environ.update(TINKER_BASE_URL="http://127.0.0.1:1", TINKER_API_KEY="tml-made-up", TINKER_TELEMETRY="0")
os.environ.pop("TINKER_CREDENTIAL_CMD", None)
# Tiny models gain nothing from threads, and with one they train to the same weights whatever the number of cores.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

QUICK = {
    "device": "cpu",
    "dtype": "float32",
    "prompt": {"prefix_tokens": 96, "suffix_tokens": 48, "retrieved_tokens": 128},
    "train": {"steps": 4, "batch_tokens": 400, "learning_rate": 3e-3},
    "eval": {"holes": 4},
}
USUAL_SAMPLED_TOKENS = budget._SAMPLED_TOKENS
# These files start first, so that neither worker is left with a long one at the end.
SLOW_FILES = [
    "core/train/test_devices.py",
    "app/test_fit.py",
    "app/test_what_is_served.py",
    "app/test_backends.py",
    "app/test_failing_early.py",
    "app/test_final.py",
    "core/model/test_portable.py",
    "test_packaging.py",
    "app/test_nothing_is_lost.py",
    "release/test_release.py",
    "test_layout.py",
]


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """So that no index, and no list of runs, is left in the user's."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    with pytest.MonkeyPatch.context() as patch:  # so that no test depends on this machine's speed
        patch.setattr("repotune.core.runs.default_base.seconds_for_a_line", lambda shape, *_: shape.parameters / 2e9)
        default_base("cpu")
    yield
    client.stop()  # the daemon that a test's `lsp` has started


@pytest.fixture(scope="session", autouse=True)
def few_validation_lines():
    """A fit of a few steps would spend most of its time on them. One in its own process reads the usual 16."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("repotune.evaluate.eval_set._FEWEST_VALIDATION_LINES", 5)
        yield


@pytest.fixture(scope="session", autouse=True)
def few_sampled_batches():
    """A fit sizes its steps by a sample of batches, and the usual sample is six times what a quick fit trains on."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(budget, "_SAMPLED_TOKENS", 8 * QUICK["train"]["batch_tokens"])
        yield


@pytest.fixture
def usual_sampled_batches(monkeypatch):
    """This undoes `few_sampled_batches`, for a test of how exact the estimates are."""
    monkeypatch.setattr(budget, "_SAMPLED_TOKENS", USUAL_SAMPLED_TOKENS)


@pytest.fixture(autouse=True)
def old_objects_are_not_collected():
    """A fit collects garbage between its stages, and going over all that torch has imported takes seconds."""
    gc.collect()
    gc.freeze()


def pytest_collection_modifyitems(items):
    places = {Path(__file__).parent / name: place for place, name in enumerate(SLOW_FILES)}
    items[:] = sorted(items, key=lambda item: places.get(item.path, len(places)))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def quick():
    """Settings for a fit of a few seconds. Keyword arguments are laid over them, section by section."""

    def make(**changes):
        merged = {key: QUICK[key] | value for key, value in changes.items() if isinstance(QUICK.get(key), dict)}
        return repotune.Settings(**QUICK | changes | merged)

    return make


@pytest.fixture(scope="session")
def repo(tmp_path_factory):
    return tiny.repository(tmp_path_factory.mktemp("repo"))


@pytest.fixture(scope="session")
def base(tmp_path_factory, pytestconfig):
    """A model that knows the style of `repo`, and has no FIM markers. Its weights are kept in pytest's cache."""
    made = tiny.model(initializer_range=0.02)
    cache = getattr(pytestconfig, "cache", None)
    folder = cache.mkdir("base") if cache else tmp_path_factory.mktemp("weights")
    weights = folder / f"{digest_of_what_makes_the_base()}.pt"
    if weights.exists():
        made.load_state_dict(torch.load(weights))
    else:
        tiny.pretrain(made, tiny.new_tokenizer(), steps=250)
        unfinished = weights.with_suffix(f".{os.getpid()}")  # the other worker must not read half a file
        torch.save(made.state_dict(), unfinished)
        unfinished.replace(weights)
    return tiny.model_folder(tmp_path_factory.mktemp("base"), made=made)


def digest_of_what_makes_the_base():
    sources = [inspect.getsource(part) for part in (tiny, base, Tokenizer)]
    versions = [version(library) for library in ("torch", "transformers", "tokenizers")]
    return hashlib.sha256("".join(sources + versions).encode()).hexdigest()


@pytest.fixture(scope="session")
def undecided(tmp_path_factory):
    """An untrained model, which has no opinion on any token. What it writes comes from the repository's counts."""
    return tiny.model_folder(tmp_path_factory.mktemp("undecided"), initializer_range=0.02)


@pytest.fixture(scope="session")
def fitted(repo, base, quick, tmp_path_factory):
    """The base knows this code already, so the run is taught to read the suffix, which leaves it much to learn."""
    chosen = quick(dtype="auto", prompt={"order": "suffix_first"}, train={"steps": 80}, eval={"holes": 40})
    made = repotune.fit(repo, chosen, base=base, out=tmp_path_factory.mktemp("runs") / "run")
    let_tuning_win(made.folder)
    return made


@pytest.fixture(scope="session")
def scratch(repo, tmp_path_factory):
    """Writes a params.yaml for a pretraining of seconds, on shards of `repo`. Sections are laid over it."""
    shared = tmp_path_factory.mktemp("scratch")
    paths = {"dataset_path": str(repo), "dataset_dir": str(shared / "chunks"), "tok_file": str(shared / "tok.json")}
    defaults = {
        "tokenize": {"vocab_size": 420, "chunk_size": 1000, **paths},
        "data": {"seq_length": 96, "split_ratio": 0.85},
        "model": {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2},
        "training": {"batch_size": 4, "max_steps": 6, "epochs": 99, "warmup_steps": 2, "lr": 5e-3, "use_amp": False},
    }

    def write(folder, **changes):
        own = {"device": "cpu", "save_dir": str(folder / "model"), "log_dir": str(folder / "logs")}
        sections = {name: values | changes.get(name, {}) for name, values in defaults.items()}
        sections["training"] = own | sections["training"]
        return tiny.write_files(folder, {"params.yaml": yaml.safe_dump(sections)}) / "params.yaml"

    tokenize(read_params(None, write(shared), {}))
    return write


@pytest.fixture
def steady_steps(monkeypatch):
    """Engines draft by how long their steps take. This makes that the same on a busy machine and an idle one."""

    class Steady(DraftPlanner):
        def saw_step(self, width, seconds):
            super().saw_step(width, 1 + 0.02 * width)

    monkeypatch.setattr("repotune.core.engine.engine.DraftPlanner", Steady)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command line in this process. Returns its exit code, output and error output."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["repotune", *map(str, arguments)])
        with pytest.raises(SystemExit) as exited:
            main()
        return exited.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def program():
    """Finds an optional program. Without it a test is skipped, except in CI, which installs them all."""

    def find(*names):
        found = next(filter(None, map(shutil.which, names)), None)
        if not found:
            (pytest.fail if os.environ.get("REPOTUNE_REQUIRE_TOOLS") else pytest.skip)(f"needs {names[0]} on the PATH")
        return found

    return find


@pytest.fixture
def page(program):
    from playwright.sync_api import sync_playwright  # only here, so that a GPU's tests can run without it

    chromium = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"]).new_page()
