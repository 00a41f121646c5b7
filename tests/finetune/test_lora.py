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
    with torch.no_grad():  # B starts at zero, which would give A no gradient
        for name, parameter in trainable(adapter).items():
            if "lora_B" in name:
                parameter.normal_(0, 0.05)
        for name, parameter in adapter.module.named_parameters():  # and gains at one, which would hide their misuse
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


def test_each_build_of_the_kernel_gives_it(tmp_path, build):
    for examples in (FORKS, MIDDLES_ONLY):
        assert_as_separate(adapter_for(tmp_path), examples)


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
        monkeypatch.setattr(
            "repotune.finetune.lora.attention._KEYS_PER_CALL", 900
        )  # so that some layers take several calls
    for examples in (FORKS, BUSHY, MIDDLES_ONLY):
        assert_as_separate(adapter_for(tmp_path), examples)


@pytest.mark.parametrize(
    ("architecture", "options"), [("llama", {}), ("qwen2", {"rank": 5}), ("qwen3", {"train_head": True, "rank": 40})]
)
def test_int8_points_the_same_way_and_repeats_itself(tmp_path, build, architecture, options):
    exact = adapter_for(tmp_path, architecture, **options)
    rough = Adapter(prepare_base(tmp_path, torch.float32), TrainSettings(**options), 0, int8=True)
    kept = {name: tensor for name, tensor in exact.module.state_dict().items() if "proj.base_layer.weight" not in name}
    rough.module.load_state_dict(kept, strict=False)
    assert rough.model.model.layers[0].mlp.up_proj.base_layer.weight.numel() == 0
    for examples in (FORKS, BUSHY):
        losses = [adapter.loss(pack(examples)) for adapter in (exact, rough)]
        sum(losses).backward()
        assert losses[1].item() == pytest.approx(losses[0].item(), rel=2e-3)
        for (name, theirs), ours in zip(trainable(exact).items(), trainable(rough).values(), strict=True):
            assert 0 < (ours.grad - theirs.grad).norm() < 0.3 * theirs.grad.norm(), name
        first, _ = gradient(rough), gradient(exact)
        rough.loss(pack(examples)).backward()
        assert torch.equal(gradient(rough), first)


def test_stages_hold_few_of_the_tokens_at_once_except_in_float16(tmp_path):
    adapter, whole = adapter_for(tmp_path), pack(BUSHY)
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
    short, long = example(range(30), supervised=2), example(range(100, 160), supervised=40)
    trainer = TorchTrainer(adapter, OptimizerOptions(), Devices(tiny.CPU))
    trainer.accumulate([pack([short, long])])
    together = gradient(adapter)
    trainer.accumulate([pack([short]), pack([long])])
    assert_same(gradient(adapter), together)


def test_packs_side_by_side_give_the_gradient_of_each_alone(tmp_path):
    adapter, packs = adapter_for(tmp_path), [pack(FORKS), pack(BUSHY), pack(FORKS[2:]), pack(FORKS[:2])]
    most = len(packs[0].ids) + len(packs[1].ids)
    assert [len(together.examples) for together in joined(packs, most)] == [13, 5]
    assert joined(packs, 0) == packs
    alone = TorchTrainer(adapter, OptimizerOptions(), Devices(tiny.CPU))
    beside = TorchTrainer(adapter, OptimizerOptions(), Devices(tiny.CPU), lambda pieces: joined(pieces, most))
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
