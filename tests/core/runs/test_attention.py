"""A base reads in blocks only once a trial has shown that it may."""

import pytest
import tiny
from serving import running, wait_until

import repotune
from repotune.app.serving.front_ends import open_service
from repotune.app.serving.loading import open_model
from repotune.core.engine.scheduler import run_one
from repotune.core.model.decoders.kernel import KernelDecoder
from repotune.core.prompt.reading import IN_BLOCKS, WHOLE
from repotune.errors import ConfigError


@pytest.fixture(autouse=True)
def no_trial_yet(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def reading(model):
    return model.completer.engine.reading


def test_a_server_makes_the_trial_in_its_spare_time_and_no_process_makes_it_again(fitted):
    base = fitted.folder
    assert reading(repotune.load(base)) == WHOLE
    service = open_service(str(base), [], repotune.Settings())
    with running(service) as client:
        assert client.post("/infill", json={"input_prefix": "import log", "input_suffix": ""}).is_success
        wait_until(lambda: reading(service.model) == IN_BLOCKS)
    again = repotune.load(base)
    assert (reading(again), again.trial) == (IN_BLOCKS, None)


def test_a_base_that_blocks_would_harm_keeps_full_attention(tmp_path, base):
    """Large random weights make each token depend on all of the others."""
    folder = tiny.model_folder(tmp_path / "model", initializer_range=0.5, max_position_embeddings=1024)
    model = repotune.load(folder)
    run_one(model.trial())
    again = repotune.load(folder)
    assert (reading(model), reading(again), again.trial) == (WHOLE, WHOLE, None)
    assert repotune.load(base).trial is not None


def test_the_trial_catches_a_decoder_that_joins_the_wrong_tokens(fitted, monkeypatch):
    def join_nothing(self, target, source, start, stop):
        target.block[..., len(target.ids) : len(target.ids) + stop - start, :] = 9
        target.ids += source.ids[start:stop]

    monkeypatch.setattr(KernelDecoder, "join", join_nothing)
    monkeypatch.setattr("repotune.core.model.decoders.eager.EagerDecoder.join", join_nothing)
    model = repotune.load(fitted.folder)
    run_one(model.trial())
    assert reading(model) == WHOLE


def test_a_trial_whose_prompts_had_no_blocks_proves_nothing(base):
    model = open_model(base, repotune.Settings(prompt={"retrieved_tokens": 0}))
    run_one(model.trial())
    assert reading(model) == WHOLE


def test_a_setting_takes_the_place_of_the_trial(base, tmp_path):
    for asked, expected in (("blocks", IN_BLOCKS), ("full", WHOLE)):
        model = open_model(base, repotune.Settings(attention=asked))
        assert (reading(model), model.trial) == (expected, None)
    absolute_positions = tiny.model_folder(tmp_path / "gpt2", "gpt2")
    assert repotune.load(absolute_positions).trial is None
    with pytest.raises(ConfigError, match="Set `attention` to auto"):
        open_model(absolute_positions, repotune.Settings(attention="blocks"))


def test_the_scorer_makes_the_trial_and_a_damaged_result_is_made_again(fitted, cli, tmp_path):
    assert "Block attention moves" in cli("eval", fitted.folder, "--holes", 2)[2]
    assert "Block attention moves" not in cli("eval", fitted.folder, "--holes", 2)[2]
    for stored in (tmp_path / "state").rglob("block-trial/*.json"):
        stored.write_text("{")
    assert repotune.load(fitted.folder).trial is not None
