import json
import shutil
from collections import namedtuple

import pytest
from safetensors.torch import load_file

import repotune
from repotune.app.training import fitting
from repotune.app.training.preflight import needs_after_training
from repotune.core.model.decoders.kernel import KernelDecoder
from repotune.core.model.native.library import usable_builds
from repotune.finetune.lora.adapter import Adapter

Size = namedtuple("Size", "total free")


def test_the_needs_of_a_large_base_are_those_of_its_files():
    needs = needs_after_training(7_600_000_000, "Q8_0")
    assert (needs.memory_bytes / 1e9, needs.disk_bytes / 1e9) == pytest.approx((15.2 + 8.1, 15.2 + 8.1 + 2), abs=0.1)


@pytest.mark.parametrize(
    ("lacking", "error", "fix_hint"),
    [
        (["shutil.disk_usage"], repotune.StorageError, "another disk"),
        (["psutil.virtual_memory", "psutil.swap_memory"], repotune.ModelError, "smaller --base"),
    ],
)
def test_too_little_room_is_found_before_the_first_step(
    repo, base, quick, tmp_path, monkeypatch, lacking, error, fix_hint
):
    for name in lacking:
        monkeypatch.setattr(name, lambda *_: Size(1000, 1000))
    with pytest.raises(error, match=fix_hint):
        repotune.fit(repo, quick(), base=base, out=tmp_path)
    assert not (tmp_path / "checkpoints").exists()


def test_after_running_out_of_memory_the_same_steps_go_in_smaller_parts(repo, base, quick, tmp_path, monkeypatch):
    settings = quick(train={"batch_tokens": 900}, eval={"holes": 1})
    repotune.fit(repo, settings, base=base, out=tmp_path / "roomy")
    loss = Adapter.loss
    refused = []

    def as_on_a_small_mac(adapter, piece):
        if len(piece.ids) > 400 and adapter.module.training:
            refused.append(piece)
            raise RuntimeError("MPS backend out of memory")
        return loss(adapter, piece)

    monkeypatch.setattr(Adapter, "loss", as_on_a_small_mac)
    repotune.fit(repo, settings, base=base, out=tmp_path / "tight")
    weights = "generations/1/adapter/adapter_model.safetensors"
    roomy = load_file(tmp_path / "roomy" / weights)
    tight = load_file(tmp_path / "tight" / weights)
    assert refused and all(tight[name].allclose(weight, atol=1e-3) for name, weight in roomy.items())

    def never_enough(*_):
        raise MemoryError

    monkeypatch.setattr(Adapter, "loss", never_enough)
    with pytest.raises(repotune.TrainingError, match="ran out of memory"):
        repotune.fit(repo, settings, base=base, out=tmp_path / "hopeless")


@pytest.fixture(scope="module")
def self_test_fits_once(tmp_path_factory):
    """The self-test makes the same two runs each time, so after the first time it is given copies."""
    kept = tmp_path_factory.mktemp("self_test")
    results = {}

    def fit_or_copy(paths, settings):
        side = settings.out.name
        if side in results:
            shutil.copytree(kept / side, settings.out)
        else:
            results[side] = fitting.fit(paths, settings)
            shutil.copytree(settings.out, kept / side)
        return results[side]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("repotune.app.training.self_test.fit", fit_or_copy)
        yield


@pytest.mark.usefixtures("self_test_fits_once")
def test_doctor_estimates_speed_and_its_check_passes(repo, cli):
    code, out, _ = cli("doctor", repo, "--check", "--json")
    found = json.loads(out)
    assert code == 0
    checks = [(check["name"], check["passed"]) for check in found["checks"]]
    assert checks == [("training", True), ("decoding", True), ("export", True)]
    small, *_, large = found["bases"].values()
    assert small["cold_seconds"] < large["cold_seconds"] and 0 < large["share_in_ten_minutes"] <= 1
    # Qwen has 1.4 times the parameters, and its holes also repeat much of their text.
    covered = {name: base["tokens_in_ten_minutes"] for name, base in found["bases"].items()}
    assert covered["HuggingFaceTB/SmolLM2-360M"] > 1.5 * covered["Qwen/Qwen2.5-Coder-0.5B"]
    *_, an_hour = found["expected_gains"]
    assert 0 < an_hour["tokens"] <= 8 * sum(file.stat().st_size for file in repo.rglob("*.py"))


@pytest.mark.skipif(not usable_builds(), reason="needs the kernel")
@pytest.mark.usefixtures("self_test_fits_once")
def test_the_check_catches_a_decoder_that_is_wrong(cli, monkeypatch):
    forward = KernelDecoder.forward
    monkeypatch.setattr(KernelDecoder, "forward", lambda *given: [rows.roll(1, -1) for rows in forward(*given)])
    code, out, _ = cli("doctor", "--check", "--device", "cpu")
    assert code == 1 and "training  ok" in out and "decoding  FAILED" in out


def test_weights_that_do_not_fit_the_device_are_named_before_the_first_step(repo, base, cli, tmp_path, monkeypatch):
    def no_room(*_):
        raise RuntimeError("CUDA out of memory")

    monkeypatch.setattr("peft.PeftModel.to", no_room)
    code, _, error = cli("fit", repo, "--base", base, "--steps", 1, "--out", tmp_path)
    assert code == 2 and "do not fit cpu" in error and "--quantize 4bit" in error
