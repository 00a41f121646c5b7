import json
from dataclasses import replace

import pytest
import tiny
import torch

from repotune.core.config.sections import TrainSettings
from repotune.core.model.native import training as kernel
from repotune.core.model.native.library import BUILDS, usable_builds
from repotune.core.model.pretrained import prepare_base
from repotune.core.train.devices import Devices
from repotune.core.train.int8 import Int8Matrix
from repotune.core.train.trainer import OptimizerOptions, TorchTrainer
from repotune.finetune.anchors import ANCHOR_STRENGTH
from repotune.finetune.lora.adapter import Adapter
from repotune.finetune.lora.attention import batched
from repotune.finetune.lora.stages import stages_of
from repotune.finetune.packing import Example, joined, pack


def trainable(adapter):
    return {name: parameter for name, parameter in adapter.module.named_parameters() if parameter.requires_grad}


def adapter_for(folder, architecture="llama", device=tiny.CPU, tied=True, **settings):
    base = prepare_base(tiny.model_folder(folder, architecture, tie_word_embeddings=tied), torch.float32)
    adapter = Adapter(base, TrainSettings(**settings), 0)
    adapter.module.to(device)
    with torch.no_grad():
        # B starts at zero, which would give A no gradient.
        for name, parameter in trainable(adapter).items():
            if "lora_B" in name:
                parameter.normal_(0, 0.05)
        # The norms' gains start at one, which would hide their misuse.
        for name, parameter in adapter.module.named_parameters():
            if "norm" in name:
                parameter.uniform_(0.5, 1.5)
    return adapter


def example(*pieces, supervised):
    ids = [token % 405 for piece in pieces for token in piece]
    return Example(tuple(ids), (0.3,) * (len(ids) - supervised) + (1.0,) * supervised)


def gradient(adapter):
    flat = torch.cat([parameter.grad.flatten() for parameter in trainable(adapter).values()])
    adapter.module.zero_grad()
    return flat


def assert_same(ours, theirs):
    assert theirs.norm() > 0
    assert (ours - theirs).norm() / theirs.norm() < 2e-5


SHARED = range(150, 410)  # longer than a block of attention, and with marker rows in it
FORKS = [
    example(SHARED, range(20), supervised=5),
    example(SHARED, range(9), range(50, 70), supervised=12),
    example(SHARED[:100], [401, 7, 8], supervised=2),
    example(SHARED[:50], supervised=3),
    example(range(5, 30), supervised=9),
]
BUSHY = [example(SHARED[: 260 - 20 * number], [402], range(number, number + 100), supervised=6) for number in range(8)]
MIDDLES_ONLY = [Example(example.ids, tuple(float(weight == 1) for weight in example.weights)) for example in BUSHY]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    ("architecture", "options"),
    [("llama", {}), ("qwen2", {"tied": False}), ("qwen3", {}), ("llama", {"train_head": True})],
)
@pytest.mark.parametrize("checkpointing", [False, True])
def test_a_tree_gives_the_gradient_of_separate_examples(tmp_path, architecture, options, checkpointing, device):
    adapter = adapter_for(tmp_path, architecture, torch.device(device), **options)
    if checkpointing:
        adapter.use_checkpointing()
    assert [len(stages_of(pack(examples))) for examples in (FORKS, BUSHY, MIDDLES_ONLY)] == [1, 5, 5]
    for examples in (FORKS, BUSHY, MIDDLES_ONLY):
        assert_as_separate(adapter, examples)


@pytest.fixture(params=BUILDS)
def build(request, monkeypatch):
    if request.param not in usable_builds():
        pytest.skip(f"this machine cannot run the {request.param} kernel")
    monkeypatch.setattr(kernel, "library", lambda: usable_builds()[request.param])
    return request.param


def test_each_build_of_the_kernel_gives_it(tmp_path, build):
    adapter = adapter_for(tmp_path)
    for examples in (FORKS, MIDDLES_ONLY):
        assert_as_separate(adapter, examples)


def test_no_weights_and_activations_overflow_the_int8_product(build):
    random = torch.Generator().manual_seed(0)
    signs = torch.cat([torch.ones(1, 64), -torch.ones(1, 64), torch.randn(62, 64, generator=random).sign()])
    sizes = torch.rand(64, 64, generator=random) ** torch.arange(64)[:, None]  # from all alike to a few large ones
    for state in (signs, signs * sizes, signs * (torch.arange(64) % 32 < 2)):
        error = Int8Matrix(signs).forward(state) - state @ signs.T
        assert (error.abs() < 0.1 * state.abs().sum(1, keepdim=True)).all()


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_plain_torch_gives_it_too(tmp_path, monkeypatch, as_on_a_gpu):
    monkeypatch.setattr(kernel, "usable_builds", dict)
    if as_on_a_gpu:
        monkeypatch.setattr("repotune.finetune.lora.tree.attend", batched)
        # With so few keys, some layers take several calls.
        monkeypatch.setattr("repotune.finetune.lora.attention._KEYS_PER_CALL", 900)
    adapter = adapter_for(tmp_path)
    for examples in (FORKS, BUSHY, MIDDLES_ONLY):
        assert_as_separate(adapter, examples)


INT8_CASES = [("llama", {}), ("qwen2", {"rank": 5}), ("qwen3", {"train_head": True, "rank": 40})]


def int8_twin(exact, folder, sampled_softmax, **settings):
    base = prepare_base(folder, torch.float32)
    twin = Adapter(base, TrainSettings(**settings), 0, int8=True, sampled_softmax=sampled_softmax)
    kept = {name: tensor for name, tensor in exact.module.state_dict().items() if "proj.base_layer.weight" not in name}
    twin.module.load_state_dict(kept, strict=False)
    assert twin.model.model.layers[0].mlp.up_proj.base_layer.weight.numel() == 0
    return twin


def loss_and_gradients(adapter, examples):
    adapter.module.zero_grad()
    loss = adapter.loss(pack(examples))
    loss.backward()
    return loss.item(), {name: parameter.grad for name, parameter in trainable(adapter).items()}


def assert_each_within(share, gradients, expected):
    for name, theirs in expected.items():
        assert 0 < (gradients[name] - theirs).norm() < share * theirs.norm(), name


def rounding_bound(build):
    """Without VNNI, x86 adds products in 16 bits. Its coarser activations double the error, from 6% to 12%."""
    return 0.15 if build in ("avx2", "avx512bw") else 0.1


@pytest.mark.parametrize(("architecture", "options"), INT8_CASES)
@pytest.mark.parametrize("sampled_softmax", [False, True])
def test_int8_points_the_same_way_and_repeats_itself(tmp_path, build, architecture, options, sampled_softmax):
    # One sample of a softmax adds noise to the rounding error. The next test shows that this noise averages out.
    bound = 0.3 if sampled_softmax else rounding_bound(build)
    exact = adapter_for(tmp_path, architecture, **options)
    rough = int8_twin(exact, tmp_path, sampled_softmax, **options)
    for examples in (FORKS, BUSHY):
        exact_loss, expected = loss_and_gradients(exact, examples)
        loss, gradients = loss_and_gradients(rough, examples)
        assert loss == pytest.approx(exact_loss, rel=2e-3)
        assert_each_within(bound, gradients, expected)
        _, repeated = loss_and_gradients(rough, examples)
        assert all(torch.equal(repeated[name], gradients[name]) for name in gradients)


@pytest.mark.parametrize(("architecture", "options"), INT8_CASES)
def test_the_mean_of_many_sampled_gradients_is_as_close_as_rounding_allows(tmp_path, build, architecture, options):
    exact = adapter_for(tmp_path, architecture, **options)
    rough = int8_twin(exact, tmp_path, sampled_softmax=True, **options)
    samples = []
    for _ in range(32):
        samples.append(loss_and_gradients(rough, FORKS)[1])
        # A softmax's own bits seed its sample, so the slightest change of the weights gives a new one.
        for parameter in trainable(rough).values():
            parameter.data *= 1 + 1e-5
    _, expected = loss_and_gradients(exact, FORKS)
    means = {name: torch.stack([sample[name] for sample in samples]).mean(0) for name in expected}
    assert_each_within(rounding_bound(build), means, expected)


def test_stages_hold_few_of_the_tokens_at_once_except_in_float16(tmp_path):
    adapter = adapter_for(tmp_path)
    whole = pack(BUSHY)
    assert sum(len(stage.ids) for stage in stages_of(whole)) == len(whole.ids)
    assert adapter.tokens_held(whole) < 0.5 * len(whole.ids)
    adapter.dtype = torch.float16
    assert adapter.tokens_held(whole) == len(whole.ids)


def assert_as_separate(adapter, examples):
    plain = sum(adapter.plain_loss(example) for example in examples)
    plain.backward()
    expected = gradient(adapter)
    loss = adapter.loss(pack(examples))
    (loss / 4).backward()
    assert loss.item() == pytest.approx(plain.item(), rel=1e-5)
    assert_same(4 * gradient(adapter), expected)


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_one_batch_or_two_accumulated_give_one_gradient(tmp_path, architecture):
    adapter = adapter_for(tmp_path, architecture)
    for module in adapter.module.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0
    short = example(range(30), supervised=2)
    long = example(range(100, 160), supervised=40)
    trainer = TorchTrainer(adapter, OptimizerOptions(), Devices(tiny.CPU))
    trainer.accumulate([pack([short, long])])
    together = gradient(adapter)
    trainer.accumulate([pack([short]), pack([long])])
    assert_same(gradient(adapter), together)


def test_packs_side_by_side_give_the_gradient_of_each_alone(tmp_path):
    adapter = adapter_for(tmp_path)
    packs = [pack(FORKS), pack(BUSHY), pack(FORKS[2:]), pack(FORKS[:2])]
    max_tokens = len(packs[0].ids) + len(packs[1].ids)
    assert [len(together.examples) for together in joined(packs, max_tokens)] == [13, 5]
    assert joined(packs, 0) == packs
    alone = TorchTrainer(adapter, OptimizerOptions(), Devices(tiny.CPU))
    beside = TorchTrainer(adapter, OptimizerOptions(), Devices(tiny.CPU), lambda pieces: joined(pieces, max_tokens))
    alone.accumulate(packs)
    expected = gradient(adapter)
    beside.accumulate(packs)
    assert_same(gradient(adapter), expected)
    assert beside.evaluate(packs) == pytest.approx(alone.evaluate(packs))


def test_the_head_is_frozen_unless_asked(tmp_path):
    assert not any("lm_head" in name for name in trainable(adapter_for(tmp_path / "a", tied=False)))
    assert any("lm_head" in name for name in trainable(adapter_for(tmp_path / "b", train_head=True)))


def test_bfloat16_points_the_same_way(tmp_path):
    exact = adapter_for(tmp_path)
    rough = Adapter(prepare_base(tmp_path, torch.bfloat16), TrainSettings(), 0)
    rough.module.load_state_dict(exact.module.state_dict())
    for adapter in (exact, rough):
        adapter.loss(pack(BUSHY)).backward()
    assert torch.cosine_similarity(gradient(exact), gradient(rough), 0) > 0.99


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_a_boost_trains_a_stronger_adapter_than_is_saved(tmp_path, architecture):
    plain = adapter_for(tmp_path, architecture, alpha=32)
    stronger = adapter_for(tmp_path, architecture, alpha=96)
    for adapter in (plain, stronger):
        adapter.module.eval()
        adapter.use_checkpointing()
    boosted = pack([replace(example, boost=3) for example in BUSHY])
    assert joined([boosted, pack(FORKS), boosted], 10_000) == [pack(FORKS), *joined([boosted, boosted], 10_000)]
    before = plain.loss(pack(FORKS)).item()
    plain.loss(boosted).backward()
    stronger.loss(pack(BUSHY)).backward()
    assert_same(gradient(plain), gradient(stronger))

    plain.save(trainable(plain), tmp_path / "adapter", "base")
    assert json.loads((tmp_path / "adapter/adapter_config.json").read_text())["lora_alpha"] == 32
    assert plain.loss(pack(FORKS)).item() == before


@pytest.mark.parametrize(
    ("architecture", "options"), [("llama", {}), ("llama", {"train_head": True}), ("gpt2", {})], ids=str
)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_an_anchor_costs_the_divergence_from_the_base(tmp_path, monkeypatch, architecture, options, device):
    monkeypatch.setattr("repotune.core.train.loss._CPU_CHUNK_LOGITS", 10_000)
    adapter = adapter_for(tmp_path, architecture, torch.device(device), **options)
    adapter.module.eval()
    anchors = [Example(tuple(ids), (1.0,) * len(ids), is_anchor=True) for ids in (range(380, 405), range(7, 40))]
    [together] = joined([pack([anchor]) for anchor in anchors], 100)
    loss = adapter.loss(together)
    loss.backward()
    ours = gradient(adapter)

    expected = 0
    for anchor in anchors:
        ids = torch.tensor([anchor.ids[:-1]], device=device)
        with torch.no_grad(), adapter.module.disable_adapter():
            base = adapter.module(input_ids=ids).logits.softmax(-1)
        divergence = (base * (base.log() - adapter.module(input_ids=ids).logits.log_softmax(-1))).sum()
        expected += ANCHOR_STRENGTH * divergence
    expected.backward()
    assert loss.item() == pytest.approx(expected.item(), rel=1e-4)
    assert torch.cosine_similarity(ours, gradient(adapter), 0) > 0.9999


def test_the_base_is_asked_about_an_anchor_without_its_dropout(tmp_path):
    adapter = adapter_for(tmp_path, "gpt2")
    modes = []
    adapter.model.base_model.register_forward_hook(lambda module, *_: modes.append(module.training))
    adapter.module.train()
    adapter.loss(pack([Example((5, 6, 7), (1, 1, 1), is_anchor=True)]))
    assert modes == [False, True]
