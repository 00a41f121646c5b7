import json
import shutil
from functools import partial

import pytest
import tiny
import torch
import transformers
from llama import check_infill, llama_server
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import repotune
from repotune import ConfigError, StorageError
from repotune.core.corpus.document import Hole
from repotune.core.model.tensors import read_weights
from repotune.export.exporting import export
from repotune.features.pretrain import pretraining
from repotune.features.pretrain.bpe import open_tokenizer
from repotune.features.pretrain.model import new_model, shape_warnings
from repotune.features.pretrain.params import PRESETS, ModelParams, read_params
from repotune.features.pretrain.pretraining import open_rows, pretrain
from repotune.features.pretrain.task import PretrainingTask, RowBatch, RowBatches

# The keys, kinds of value and awkward sizes that files from other trainers have.
BROUGHT = r"""
tokenize:
  dataset_path: "REPO"
  glob_pattern: "*.py"
  seed: 42
  max_unique_words: 0
  vocab_size: 1263
  pattern: '''(?i:[sdmt])| ?[A-Za-z_(][A-Za-z_.]*|[0-9]{1,3}|\s+$'
  bos_token: "<s>"
  eos_token: "</s>"
  max_train_size: "5GB"
  chunk_size: "256M"
  dataset_dir: "out/chunks"
  tok_file: "out/tok.bin"
data: {split_ratio: 0.99, seq_length: 64, max_tokens: 0, num_workers: 8, dataset_dir: out/chunks, eos_token_id: 1257}
model:
  {hidden_size: 64, num_hidden_layers: 1, num_attention_heads: 4, num_key_value_heads: 2, intermediate_size: 200,
   max_position_embeddings: 128, rope_theta: 500.0, attention_dropout: 0.1, rms_norm_eps: 1e-5,
   use_sliding_window: false, sliding_window: 4096}
training:
  {prefix: mine, batch_size: 32, epochs: 2, lr: 1e-4, weight_decay: 0.1, grad_clip: 1.0, use_amp: true, devices: 1,
   gradient_accumulation_steps: 2, compile_mode: null, strategy: auto, warmup_steps: 5000, save_dir: out/model,
   scheduler_t_max_steps: null, log_every_n_steps: 1, val_every_n_steps: null, log_dir: out/logs}
"""


def params_for(scratch, folder, **changes):
    return read_params(None, scratch(folder, **changes), {})


@pytest.fixture(scope="module")
def trained(scratch, tmp_path_factory):
    training = {"max_steps": 150, "optimizer": "muon", "val_every_n_steps": 50}
    params = params_for(scratch, tmp_path_factory.mktemp("trained"), data={"seq_length": 192}, training=training)
    return params.training.save_dir, pretrain(params)


@pytest.fixture(scope="module")
def plain(scratch, tmp_path_factory):
    return pretrain(params_for(scratch, tmp_path_factory.mktemp("plain")))


def test_a_file_as_users_bring_it(cli, repo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "params.yaml").write_text(BROUGHT.replace("REPO", str(repo)))
    code, out, message = cli("tokenize", "-c", "params.yaml")
    assert code == 0 and "bytes per token" in out
    assert message.startswith("GGUF cannot hold a custom `pattern`") and "reserved tokens" in message
    code, out, message = cli("pretrain", "-c", "params.yaml")
    assert code == 0 and "bits per byte" in out
    assert all(warning in message for warning in ("intermediate_size is 200", "head size is 16", "never reach `lr`"))

    config = transformers.AutoModelForCausalLM.from_pretrained("out/model").config
    assert (config.model_type, config.head_dim, config.vocab_size, config.eos_token_id) == ("qwen3", 16, 1268, 1257)
    assert (config.rope_parameters["rope_theta"], config.attention_dropout, config.rms_norm_eps) == (500, 0.1, 1e-5)
    result = json.loads((tmp_path / "out/model/pretraining.json").read_text())["result"]
    steps = len(result["losses"])
    logs = EventAccumulator("out/logs/mine").Reload()
    assert 2 <= result["epochs"] < 3 and len(result["validations"]) == 3
    assert (tmp_path / f"out/model/mine-step-{steps:08d}").is_dir()
    assert [event.value for event in logs.Scalars("train/loss")] == pytest.approx(result["losses"])
    assert logs.Scalars("train/learning_rate")[-1].value == pytest.approx(1e-4 * steps / 5000)
    assert logs.Scalars("validation/bits_per_byte")[-1].value == pytest.approx(result["bits_per_byte"])
    assert cli("complete", "out/model", f"{repo}/app/module_0.py:5:5")[0] == 0
    assert "pattern that llama.cpp does not have" in cli("export", "out/model", "--out", "gguf")[2]


@pytest.mark.parametrize("preset", PRESETS)
def test_the_presets_have_shapes_that_quantise_well(preset, tmp_path):
    params = read_params(preset, None, {})
    assert shape_warnings(params.model, params.data.seq_length) == []
    over = tiny.write_files(tmp_path, {"p.yaml": "training: {lr: 0.5, val_every_n_steps: null}"}) / "p.yaml"
    training = read_params(preset, over, {}).training
    assert (training.lr, training.val_every_n_steps, training.optimizer) == (0.5, None, "muon")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": {"num_attention_heads": 3}}, "set head_dim"),
        ({"model": {"max_position_embeddings": 64}}, "seq_length is 96"),
        ({"tokenize": {"chunk_size": "many"}}, "chunk_size"),
        ({"data": {"pad_token_id": 3}}, "the id 415"),
        ({"training": {"epoch": 3}}, r"training\.epochs"),
        ({"training": {"strategy": "horovod"}}, "fsdp"),
    ],
)
def test_a_mistake_is_named_before_any_work(scratch, tmp_path, changes, message):
    with pytest.raises(ConfigError, match=message):
        pretrain(params_for(scratch, tmp_path, **changes))
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("on_cpu", [True, False])
@pytest.mark.parametrize("window", [None, 8])
def test_a_packed_row_has_the_loss_of_its_documents_apart(scratch, tmp_path, on_cpu, window):
    params = params_for(scratch, tmp_path)
    shape = params.model.model_copy(update={"use_sliding_window": bool(window), "sliding_window": 8})
    model = new_model(shape, open_tokenizer(params), 96, 0, on_cpu)
    assert set(model.config.layer_types) == {"sliding_attention" if window else "full_attention"}
    for parameter in model.parameters():
        parameter.data.normal_(0, 0.3)
    rows = open_rows(params)
    block = RowBatch.of([row for row in map(rows.row, range(40)) if (row.positions == 0).sum() > 1][:3])
    apart = 0
    for ids, positions, targets, weights in zip(block.ids, block.positions, block.targets, block.weights, strict=True):
        for part in torch.arange(96).tensor_split((positions == 0).nonzero()[1:, 0]):
            logits = model(ids[None, part]).logits[0]
            apart += torch.nn.functional.cross_entropy(logits, targets[part], reduction="none") @ weights[part]
    assert PretrainingTask(model, torch.float32, None).loss(block).item() == pytest.approx(apart.item(), rel=1e-5)


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
def test_a_resumed_run_equals_an_unbroken_one(scratch, tmp_path, monkeypatch, optimizer):
    training = {"max_steps": 12, "val_every_n_steps": 7, "optimizer": optimizer}
    make = partial(params_for, scratch, model={"attention_dropout": 0.2}, training=training)
    whole = pretrain(make(tmp_path / "whole"))
    batch = RowBatches.batch

    def stop_at_nine(self, position):
        if position == 8 * 4:
            raise KeyboardInterrupt
        return batch(self, position)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pretraining.RowBatches, "batch", stop_at_nine)
        pretrain(make(tmp_path / "broken"))
    assert repotune.load(tmp_path / "broken/model").completer  # the best so far is usable already
    with pytest.raises(StorageError, match=r"`training.lr` was 0.005 and is now 0.1"):
        pretrain(make(tmp_path / "broken", training=training | {"lr": 0.1}))
    resumed = pretrain(make(tmp_path / "broken", data={"num_workers": 2}))
    assert (resumed.losses, resumed.validations) == (whole.losses, whole.validations)
    first = read_weights(tmp_path / "whole/model")
    second = read_weights(tmp_path / "broken/model")
    assert all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize(
    ("changes", "same"),
    [
        ({"batch_size": 2, "gradient_accumulation_steps": 2}, True),
        ({"compile_mode": "default"}, True),
        ({"grad_clip": 0}, False),
        ({"weight_decay": 5}, False),
        ({"scheduler_t_max_steps": 1}, False),
        ({"seed": 1}, False),
    ],
)
def test_which_keys_change_the_losses(scratch, tmp_path, plain, changes, same):
    if "compile_mode" in changes and not shutil.which("g++"):
        pytest.skip("needs a C++ compiler")
    changed = pretrain(params_for(scratch, tmp_path / "changed", training=changes))
    assert (changed.losses == pytest.approx(plain.losses, rel=2e-5)) == same


def test_another_models_folder_is_never_overwritten(scratch, base, tmp_path):
    with pytest.raises(StorageError, match="did not write"):
        pretrain(params_for(scratch, tmp_path, training={"save_dir": str(shutil.copytree(base, tmp_path / "b"))}), True)


def test_without_fim_the_markers_count_as_untrained(scratch, tmp_path):
    pretrain(params_for(scratch, tmp_path, data={"fim_rate": 0}))
    assert repotune.load(tmp_path / "model").completer.builder.markers is None


def test_a_window_as_long_as_the_context_is_no_window():
    assert shape_warnings(ModelParams(use_sliding_window=True), 512) == []
    assert "sliding window" in shape_warnings(ModelParams(use_sliding_window=True, sliding_window=64), 512)[0]


def test_the_model_samples_completes_and_is_a_base(trained, cli, repo, tmp_path):
    folder, result = trained
    assert result.validation_loss < 0.3 * result.validations[0][1]
    out = cli("sample", folder, "--mode", "base", "--prompt", "    if total is", "--temperature", 0)[1]
    assert out.startswith(" None:\n        raise ValueError")
    assert repotune.load(folder).complete(tiny.source(99)[:-30] + "\n    if total is", "\n").text.startswith(" None")
    fitted = repotune.fit(repo, repotune.Settings(train={"steps": 2}, eval={"holes": 8}), base=folder, out=tmp_path)
    plan = json.loads((fitted.folder / "run.json").read_text())["plan"]
    assert plan["native"] and plan["layout"]["limit"] == 192


def test_llama_server_fills_in_with_our_ids(trained, program, tmp_path):
    program("llama-server")
    completer = repotune.load(trained[0], dtype="float32").completer
    with llama_server(export(str(trained[0]), "F16", tmp_path).command) as client:
        text = "a\n\n\tb = 12345  # é\n    if total is None:\n"
        hole = Hole(text, text.index(" None"), len(text) - 1)
        assert check_infill(client, completer.engine, completer.builder.without_lead(), hole).tokens
