"""Weights and configs that are damaged or lie are refused before the kernel, which checks no bounds, is given them."""

import json
import shutil

import pytest
import tiny

import repotune
from repotune import ModelError
from repotune.core.model import loading
from repotune.core.model.folders import MAX_CONFIG_BYTES

NORM = "model.norm.weight"
UP = "model.layers.0.mlp.up_proj.weight"
EMBEDDINGS = "model.embed_tokens.weight"


@pytest.fixture
def folder(undecided, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "build_model", lambda *_: pytest.fail("the weights have reached a decoder"))
    return shutil.copytree(undecided, tmp_path / "model")


def with_header(data, name, **changes):
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:end])
    header[name] |= changes
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data[end:]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "cannot be read as weights"),
        (lambda data: data[:100], "cannot be read as weights"),
        (lambda data: b"", "cannot be read as weights"),
        (lambda data: (1 << 62).to_bytes(8, "little") + data[8:], "cannot be read as weights"),
        (lambda data: with_header(data, NORM, data_offsets=[1 << 40, (1 << 40) + 256]), "cannot be read as weights"),
        (lambda data: with_header(data, NORM, data_offsets=[0, 256]), "cannot be read as weights"),
        (lambda data: with_header(data, UP, shape=[960, 64]), "cannot be read as weights"),
        (lambda data: with_header(data, UP, shape=[1 << 62, 1 << 62]), "cannot be read as weights"),
        (lambda data: with_header(data, UP, shape=[64, 96]), r"is \[64, 96\], not \[96, 64\]"),
        (lambda data: with_header(data, EMBEDDINGS, shape=[800, 32]), r"is \[800, 32\], not \[800, 64\]"),
        (lambda data: with_header(data, UP, dtype="I32"), "stored as I32"),
    ],
)
def test_a_file_that_is_cut_short_or_whose_header_lies_is_refused(folder, damage, message):
    file = folder / "model.safetensors"
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(ModelError, match=message):
        repotune.load(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hidden_size": 128}, "do not fit the config"),
        ({"num_hidden_layers": 1}, "do not fit the config"),
        ({"num_hidden_layers": 10**12}, "from 1 to 1,024"),
        ({"model_type": "gpt2", "vocab_size": 10**12}, "from 1 to 4,194,304"),
        ({"num_attention_heads": 0}, "`num_attention_heads` is 0"),
        ({"intermediate_size": "96"}, "`intermediate_size` is '96'"),
        ({"hidden_size": None}, "does not give 'hidden_size'"),
        ({"head_dim": 31}, "must be even"),
        ({"rms_norm_eps": -1}, "negative"),
        ({"rope_parameters": [1]}, "wrong type"),
        ({"padding": " " * MAX_CONFIG_BYTES}, "16 MiB"),
    ],
)
def test_a_config_that_fits_no_model_or_not_these_weights_is_refused(folder, changes, message):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    with pytest.raises(ModelError, match=message):
        repotune.load(folder)


def test_heads_that_cannot_share_their_keys_are_refused_even_if_the_weights_agree(folder):
    tiny.model_folder(folder, num_key_value_heads=3)
    with pytest.raises(ModelError, match="cannot share 3 key heads"):
        repotune.load(folder)


@pytest.mark.parametrize("index", ["{", "[]", '{"weight_map": {"a": "../other/model.safetensors"}}', "[" * 100_000])
def test_a_bad_index_is_named(folder, index):
    (folder / "model.safetensors.index.json").write_text(index)
    with pytest.raises(ModelError, match=r"index\.json"):
        repotune.load(folder)


def test_fit_refuses_such_weights_before_it_trains(folder, repo, quick, tmp_path):
    file = folder / "model.safetensors"
    file.write_bytes(with_header(file.read_bytes(), UP, shape=[64, 96]))
    with pytest.raises(ModelError, match="do not fit the config"):
        repotune.fit(repo, quick(), base=folder, out=tmp_path / "run")
