"""What someone with a GPU does, from the fit to a server that changes its model."""

import math
from importlib.util import find_spec

import pytest
import tiny
import torch
from scores import LOST, let_tuning_win, set_scores
from serving import running, wait_until

import repotune
from repotune.app.serving.front_ends import open_service
from repotune.core.model.line_timing import seconds_for_a_line
from repotune.core.model.shapes import SHAPES
from repotune.features.pretrain.params import read_params
from repotune.features.pretrain.pretraining import pretrain

pytestmark = pytest.mark.gpu

CURSOR = {
    "input_prefix": f"{tiny.source(1, 2)}\n\ndef load_order(user, limit=3):\n    total = data",
    "input_suffix": "",
}
TRAIN = {"steps": 12}


def losses_of(fitted):
    return fitted.report["training"]["losses"]


@pytest.fixture(scope="module")
def on_cpu(repo, base, quick, tmp_path_factory):
    return repotune.fit(repo, quick(train=TRAIN), base=base, out=tmp_path_factory.mktemp("cpu"))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-3), ("bfloat16", 0.05), ("float16", 0.05)])
def test_a_fit_has_the_losses_that_it_has_on_a_cpu(repo, base, quick, on_cpu, tmp_path, dtype, tolerance):
    fitted = repotune.fit(repo, quick(device="cuda", dtype=dtype, train=TRAIN), base=base, out=tmp_path)
    assert losses_of(fitted) == pytest.approx(losses_of(on_cpu), rel=tolerance)
    assert fitted.report["systems"].keys() >= {"base", "base_retrieval", "tuned", "exported"}


@pytest.mark.skipif(not find_spec("bitsandbytes"), reason="needs bitsandbytes")
def test_a_fit_over_four_bit_weights_learns(repo, base, quick, tmp_path):
    settings = quick(device="cuda", dtype="auto", train=TRAIN | {"quantize": "4bit"})
    assert repotune.fit(repo, settings, base=base, out=tmp_path).report["training"]["best_step"] > 0


@pytest.mark.parametrize("attention", ["full", "blocks"])
def test_a_server_answers_all_through_a_switch_of_its_model(repo, on_cpu, attention):
    let_tuning_win(on_cpu.folder)
    settings = repotune.Settings(device="cuda", attention=attention, serve={"threshold": 0})
    with running(open_service(str(on_cpu.folder), [repo], settings)) as client:

        def answer_and_say_who_serves():
            assert client.post("/infill", json=CURSOR).status_code == 200
            return client.get("/props").json()["serves"]

        assert answer_and_say_who_serves() == "tuned"
        assert torch.cuda.memory_allocated() > 0
        set_scores(on_cpu.folder, exact_match=LOST)
        wait_until(lambda: answer_and_say_who_serves() == "base_retrieval")
        assert client.post("/infill", json=CURSOR).json()["content"].startswith("base.fetch(")


def test_the_bases_can_be_timed():
    assert 0 < seconds_for_a_line(SHAPES["Qwen/Qwen2.5-Coder-0.5B"], "cuda") < math.inf


def test_a_model_is_pretrained_in_mixed_precision(scratch, tmp_path):
    pretrain(read_params(None, scratch(tmp_path, training={"device": "cuda", "use_amp": True}), {}))
    model = repotune.load(tmp_path / "model", device="cuda")
    assert model.complete("total = ", "\n", max_tokens=4).usage.written_tokens
