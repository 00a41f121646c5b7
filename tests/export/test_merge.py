import pickle

import pytest
import tiny
import torch
import transformers
from peft import LoraConfig, get_peft_model

from repotune import ModelError
from repotune.core.config.sections import TrainSettings
from repotune.core.model.pretrained import is_tied, prepare_base
from repotune.core.model.tensors import read_checkpoint
from repotune.export.merge import merge
from repotune.finetune.lora.adapter import Adapter

IDS = torch.tensor([[5, 17, 401, 402, 33, 299]])


def shake(model):
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter += 0.05 * torch.randn_like(parameter)


def merged(folder, tmp_path):
    merge(prepare_base(folder, torch.float32), tmp_path / "adapter", tmp_path / "merged")
    return transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "merged")


@pytest.mark.parametrize(("tied", "train_head"), [(True, False), (True, True), (False, False)])
def test_the_merged_model_gives_the_adapters_logits(tmp_path, tied, train_head):
    folder = tiny.model_folder(tmp_path / "base", tie_word_embeddings=tied)
    adapter = Adapter(prepare_base(folder, torch.float32), TrainSettings(train_head=train_head), 0)
    shake(adapter.module)
    adapter.save(dict(adapter.module.named_parameters()), tmp_path / "adapter", str(folder))
    model = merged(folder, tmp_path)
    torch.testing.assert_close(model(IDS).logits, adapter.module(IDS).logits, atol=1e-4, rtol=1e-4)
    assert is_tied(model) == (tied and not train_head)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_adapter_on_a_tied_head_alone_unties_it(tmp_path):
    folder = tiny.model_folder(tmp_path / "base")
    adapted = get_peft_model(prepare_base(folder, torch.float32).model, LoraConfig(target_modules=["lm_head"]))
    shake(adapted)
    adapted.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
    torch.testing.assert_close(merged(folder, tmp_path)(IDS).logits, adapted(IDS).logits, atol=1e-4, rtol=1e-4)


def test_an_adapter_trained_on_four_bit_weights_is_merged_into_the_float_ones(tmp_path):
    folder = tiny.model_folder(tmp_path / "base")
    coarse = prepare_base(folder, torch.float32)
    weight = coarse.model.model.layers[0].mlp.up_proj.weight
    exact = weight.detach().clone()
    step = weight.abs().max().item() / 7
    weight.data = (exact / step).round() * step
    adapter = Adapter(coarse, TrainSettings(), 0)
    shake(adapter.module)
    adapter.save(dict(adapter.module.named_parameters()), tmp_path / "adapter", str(folder))
    update = adapter.model.model.layers[0].mlp.up_proj.get_delta_weight("default")
    torch.testing.assert_close(merged(folder, tmp_path).model.layers[0].mlp.up_proj.weight, exact + update)


@pytest.mark.parametrize(("rows", "expected"), [(300, 303), (320, 320)])
def test_missing_rows_are_grown_and_spare_ones_kept(tmp_path, rows, expected):
    tokenizer = tiny.new_tokenizer(tiny.MARKERS[:3], size=300)
    model = prepare_base(tiny.model_folder(tmp_path, tokenizer=tokenizer, rows=rows), torch.float32).model
    assert (tokenizer.size, model.config.vocab_size, len(model.lm_head.weight)) == (303, expected, expected)


@pytest.mark.parametrize(
    ("harm", "taught"),
    [
        (lambda rows: None, ()),
        (lambda rows: rows[401].mul_(1e-3), (401,)),
        (lambda rows: rows[400:403].copy_(rows[400].clone()), (400, 401, 402)),
    ],
)
def test_untrained_marker_rows_are_found_and_trained(tmp_path, harm, taught):
    model = tiny.model(rows=405)
    harm(model.lm_head.weight.data)
    base = prepare_base(
        tiny.model_folder(tmp_path, tokenizer=tiny.new_tokenizer(tiny.MARKERS), made=model), torch.float32
    )
    assert (base.taught, base.native) == (taught, not taught)
    rows = [
        parameter
        for name, parameter in Adapter(base, TrainSettings(), 0).module.named_parameters()
        if "tokens_delta" in name
    ]
    assert sum(map(len, rows)) == len(taught)


@pytest.mark.parametrize("wrappers", ["module._orig_mod.", "_orig_mod.module.", "module.module.", ""])
def test_wrapper_prefixes_go_in_any_order(tmp_path, wrappers):
    state = tiny.model().state_dict()
    torch.save({"model": {wrappers + name: tensor for name, tensor in state.items()}, "step": 3}, tmp_path / "a.pt")
    assert read_checkpoint(tmp_path / "a.pt").keys() == state.keys()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_pickle_is_never_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "a.pt").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(ModelError, match="could run code"):
        read_checkpoint(tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()
