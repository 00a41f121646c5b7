"""With no --base, the largest base that keeps up is chosen, once."""

import json
from types import SimpleNamespace

import pytest
import tiny

import repotune
from repotune.core.model.folders import locate
from repotune.core.model.line_timing import seconds_for_a_line
from repotune.core.model.native.library import usable_builds
from repotune.core.model.shapes import SHAPES
from repotune.core.runs.bases import base_name
from repotune.errors import ModelError

SMALLEST, SMALL, MEDIUM, LARGE = SHAPES


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Describe a machine by its seconds a line for each billion parameters, and by its memory."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))

    def make(seconds, gigabytes=64):
        memory = SimpleNamespace(total=gigabytes * 1e9, available=gigabytes * 1e9)
        monkeypatch.setattr("psutil.virtual_memory", lambda: memory)
        monkeypatch.setattr("repotune.core.runs.default_base._CONTAINER_LIMIT", tmp_path / "memory.max")

        def seconds_for(shape, device, precision="auto"):
            return seconds * shape.parameters / 1e9 * (0.9 if precision == "int4" else 1)

        timing = "repotune.core.runs.default_base.seconds_for_a_line"
        monkeypatch.setattr(timing, seconds_for)

    return make


def test_the_shapes_have_the_published_numbers_of_parameters():
    assert [round(shape.parameters / 1e6) for shape in SHAPES.values()] == [135, 494, 1544, 7616]


def test_a_shape_can_be_timed_without_its_weights():
    assert seconds_for_a_line(SHAPES[SMALLEST].cut_down(2, 2048), "cpu") > 0


@pytest.mark.parametrize(
    ("seconds", "gigabytes", "expected", "why"),
    [
        (1, 64, SMALLEST, "would take 0.44 s"),
        (0.5, 64, SMALL, "would take 0.69 s"),
        (0.2, 64, MEDIUM, "would take 1.52 s"),
        (0.01, 64, LARGE, "largest"),
        (0.01, 16, MEDIUM, "would need 19.0 GB"),
    ],
)
def test_the_largest_base_that_keeps_up_and_fits_is_chosen_with_a_reason(
    machine, cli, seconds, gigabytes, expected, why
):
    machine(seconds, gigabytes)
    _, out, err = cli("doctor", "--json", "--device", "cpu")
    assert json.loads(out)["default_base"] == expected
    assert f"The default base is {expected}." in err and why in err


def test_a_containers_limit_counts_as_its_memory(machine, tmp_path):
    machine(0.01)
    (tmp_path / "memory.max").write_text("4000000000\n")
    assert base_name(None, "cpu") == SMALL


def test_the_choice_holds_until_the_user_asks_for_another(machine, cli):
    machine(0.5)
    assert base_name(None, "cpu") == SMALL
    machine(0.2)
    assert base_name(None, "cpu") == SMALL
    assert f"The default base is {MEDIUM}." in cli("doctor", "--choose-base", "--device", "cpu")[2]
    assert base_name(None, "cpu") == MEDIUM


@pytest.fixture
def hub(tmp_path, monkeypatch, base):
    """A cache of the hub that holds the tiny base under the smallest base's name."""
    cache = tmp_path / "hub"
    stored = cache / f"models--{SMALLEST.replace('/', '--')}"
    tiny.write_files(stored, {"refs/main": "0" * 40})
    tiny.write_files(stored / "snapshots" / ("0" * 40), {file.name: file.read_bytes() for file in base.iterdir()})
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.utils._cache_manager.HF_HUB_CACHE", str(cache), raising=False)


def test_a_failed_download_names_what_is_on_the_disk(hub):
    with pytest.raises(ModelError, match=f"could not be downloaded.*need no network: {SMALLEST}"):
        locate(SMALL)


def test_a_run_goes_on_with_its_base_when_the_default_has_changed(machine, hub, repo, quick, tmp_path, cli):
    machine(9)
    assert repotune.fit(repo, quick(), out=tmp_path / "run").report["base"] == SMALLEST
    machine(0.2)
    cli("doctor", "--choose-base", "--device", "cpu")
    assert repotune.fit(repo, quick(), out=tmp_path / "run").report["base"] == SMALLEST


@pytest.mark.skipif(not usable_builds(), reason="needs the kernel")
@pytest.mark.parametrize(("seconds", "precision"), [(0.85, "int4"), (0.7, "int8")])
def test_a_base_that_keeps_up_only_in_four_bits_is_served_so(machine, hub, tmp_path, seconds, precision):
    machine(seconds)
    stored, wanted = (tmp_path / "hub" / f"models--{name.replace('/', '--')}" for name in (SMALLEST, SMALL))
    stored.rename(wanted)
    assert base_name(None, "cpu") == SMALL
    assert repotune.load(SMALL, device="cpu").completer.engine.model.decoder.precision == precision
    assert repotune.load(SMALL, device="cpu", dtype="int8").completer.engine.model.decoder.precision == "int8"
