"""One contract for every decoder: transformers' logits, however the tokens are fed."""

import platform
import shutil
from copy import deepcopy

import numpy as np
import pytest
import tiny
import torch

from repotune.core.model.config import parse_config
from repotune.core.model.decoders.cuda_graphs import GraphDecoder
from repotune.core.model.decoders.eager import EagerDecoder
from repotune.core.model.decoders.hf import HfDecoder
from repotune.core.model.decoders.kernel import KernelDecoder
from repotune.core.model.decoders.protocol import Feed, Interrupt, Interrupted
from repotune.core.model.decoders.states import with_states
from repotune.core.model.loading import load_model
from repotune.core.model.native import packing
from repotune.core.model.native.library import BUILDS, usable_builds
from repotune.core.model.tensors import Converted, as_array
from repotune.core.prompt.blocks import Block

IDS = torch.randint(400, (150,), generator=torch.Generator().manual_seed(0)).tolist()
LLAMA3 = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
MODELS = {
    "llama": ("llama", {}),
    "llama3": ("llama", {"rope_parameters": LLAMA3 | {"original_max_position_embeddings": 64}}),
    "linear": ("llama", {"rope_parameters": {"rope_type": "linear", "rope_theta": 1e4, "factor": 4.0}}),
    "qwen2": ("qwen2", {"tie_word_embeddings": False, "num_attention_heads": 7, "num_key_value_heads": 1}),
    "qwen3": ("qwen3", {"intermediate_size": 88, "rows": 403, "head_dim": 64}),
}


def eager(model, device=tiny.CPU, dtype=torch.float32, int8=False):
    return EagerDecoder(parse_config(model.config.to_dict()), model.state_dict(), device, dtype, int8)


def graphs(dtype, int8=False):
    return lambda model: GraphDecoder(eager(model, torch.device("cuda"), dtype, int8))


def native(build, bits=8):
    def make(model):
        if build not in usable_builds():
            pytest.skip(f"this machine cannot run the {build} kernel")
        return KernelDecoder.of(
            parse_config(model.config.to_dict()), Converted(model.state_dict(), as_array), bits, build
        )

    return make


DECODERS = [
    pytest.param(eager, 1e-5, id="eager"),
    pytest.param(lambda model: eager(model, dtype=torch.bfloat16), 0.04, id="eager-bfloat16"),
    pytest.param(lambda model: eager(model, int8=True), 0.04, id="eager-int8"),
    pytest.param(lambda model: GraphDecoder(eager(model)), 1e-5, id="fixed-shapes"),
    pytest.param(graphs(torch.float32), 1e-4, id="graphs", marks=pytest.mark.gpu),
    pytest.param(graphs(torch.bfloat16), 0.04, id="graphs-bfloat16", marks=pytest.mark.gpu),
    pytest.param(graphs(torch.float16), 0.01, id="graphs-float16", marks=pytest.mark.gpu),
    pytest.param(graphs(torch.float16, int8=True), 0.04, id="graphs-int8", marks=pytest.mark.gpu),
    pytest.param(lambda model: HfDecoder(deepcopy(model).cuda()), 1e-4, id="hf-gpu", marks=pytest.mark.gpu),
    pytest.param(HfDecoder, 1e-5, id="hf"),
    *(pytest.param(native(build), 0.05, id=build) for build in BUILDS),
]


def check_contract(decoder, model, tolerance):
    with torch.no_grad():
        whole = model(torch.tensor([IDS]), output_hidden_states=True)

    def check(logits, start, stop, expected=whole.logits[0]):
        assert logits.shape == expected[start:stop].shape
        assert (torch.from_numpy(logits) - expected[start:stop]).norm() / expected[start:stop].norm() < tolerance

    first = decoder.new_cache(160)
    second = decoder.new_cache(160)
    assert len(decoder.forward([Feed(first, IDS[:70], 0)])[0]) == 0
    check(decoder.forward([Feed(first, IDS[70:100], 30)])[0], 70, 100)
    decoder.forward([Feed(first, [9] * 5, 5)])  # a draft that is turned down
    first.truncate(100)
    check(decoder.forward([Feed(first, IDS[100:101], 1)])[0], 100, 101)
    [output] = with_states(decoder).forward_with_states([Feed(first, IDS[101:104], 2)])
    check(output.logits, 102, 104)
    check(output.states, 102, 104, whole.hidden_states[-1][0])  # after the final norm
    check(output.states @ decoder.output_rows.astype(np.float32).T, 102, 104)
    second.copy_from(first, 45)
    together = decoder.forward([Feed(first, IDS[104:], 3), Feed(second, IDS[45:52], 7)])
    check(together[0], 147, 150)
    check(together[1], 45, 52)
    assert (first.ids, second.ids) == (IDS, IDS[:52])
    first.truncate(140)
    outputs = decoder.forward_with_states([Feed(first, IDS[140:], 3), Feed(second, IDS[52:54], 2)])
    check(outputs[0].states, 147, 150, whole.hidden_states[-1][0])
    check(outputs[1].states, 52, 54, whole.hidden_states[-1][0])


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("make", "tolerance"), DECODERS)
def test_the_contract(name, make, tolerance):
    model = tiny.model(MODELS[name][0], **MODELS[name][1])
    check_contract(make(model), model, tolerance)


def grow_tree(decoder, trunk):
    """Return the logits of each path of a tree that is fed in two steps, the second beside another feed."""
    tokens = [5, 6, 7, 8, 9, 10, 11, 12, 13]
    parents = [-1, -1, 0, 1, 0, 3, 2, -1, 5]
    cache = decoder.new_cache(160)
    decoder.forward([Feed(cache, trunk, 0)])
    [first] = decoder.forward([Feed(cache, tokens[:5], 5, parents=parents[:5])])
    _, second = decoder.forward([Feed(decoder.new_cache(32), IDS[:3], 1), Feed(cache, tokens[5:], 4, parents=parents)])
    assert cache.ids == trunk
    paths = {-1: ()}
    for number, parent in enumerate(parents):
        paths[number] = (*paths[parent], tokens[number])
    return {paths[number]: row for number, row in enumerate([*first, *second])}


@pytest.mark.parametrize("name", ["llama", "qwen2"])
@pytest.mark.parametrize(("make", "tolerance"), [decoder for decoder in DECODERS if decoder.id != "hf"])
def test_each_path_of_a_tree_reads_as_it_would_alone(name, make, tolerance):
    model = tiny.model(MODELS[name][0], **MODELS[name][1])
    decoder = make(model)
    trunk = IDS[:61]  # the tree crosses from one of the kernel's tiles to the next
    for path, logits in grow_tree(decoder, trunk).items():
        [[alone]] = decoder.forward([Feed(decoder.new_cache(160), [*trunk, *path], 1)])
        assert np.linalg.norm(logits - alone) / np.linalg.norm(alone) < tolerance
        assert np.array_equal(logits, alone) or not isinstance(decoder, KernelDecoder)


def check_joining(decoder, model, tolerance):
    """The blocks move both ways, start and end off the kernel's tiles, and are joined in pieces."""
    blocks = [Block((), tuple(IDS[:3])), Block(tuple(IDS[3:43]), tuple(IDS[43:80])), Block((7,), tuple(IDS[80:146]))]
    joined = decoder.new_cache(160)
    for block in blocks:
        cache = decoder.new_cache(96)
        decoder.forward([Feed(cache, block.as_read, 0)])
        middle = len(block.context) + len(block.ids) // 3
        decoder.join(joined, cache, len(block.context), middle)
        decoder.join(joined, cache, middle, len(cache.ids))
    [logits] = decoder.forward([Feed(joined, IDS[146:], 4)])
    assert joined.ids == IDS[:3] + IDS[43:]
    expected = tiny.logits_with_blocks(model, joined.ids, blocks)
    assert (torch.from_numpy(logits) - expected).norm() / expected.norm() < tolerance


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("make", "tolerance"), DECODERS)
def test_joined_blocks_equal_one_pass_with_their_mask(name, make, tolerance):
    model = tiny.model(MODELS[name][0], **MODELS[name][1])
    decoder = make(model)
    assert decoder.can_join
    check_joining(decoder, model, tolerance)


@pytest.mark.parametrize(
    ("architecture", "can_join"),
    [("starcoder2", True), ("stablelm", True), ("cohere", False), ("gpt2", False), ("mamba", False)],
)
def test_only_a_model_whose_keys_rotate_as_ours_do_can_join(architecture, can_join):
    """StableLM rotates a part of each head. Cohere pairs neighbours, and the others have no rotation."""
    model = tiny.model(architecture, **({"head_dim": 16} if architecture == "stablelm" else {}))
    decoder = HfDecoder(model)
    assert decoder.can_join == can_join
    if can_join:
        check_joining(decoder, model, 1e-4)


def test_mlx_joins_blocks_too(tmp_path):
    pytest.importorskip("mlx_lm")
    model = tiny.model("qwen2", head_dim=16)
    decoder = load_model(tiny.model_folder(tmp_path, made=model), tiny.CPU, mlx=True).decoder
    assert decoder.can_join
    check_joining(decoder, model, 0.05)


@pytest.mark.parametrize("make", [eager, *map(native, BUILDS)])
def test_an_interrupted_pass_leaves_its_cache_as_it_was(make):
    decoder = make(tiny.model())
    cache = decoder.new_cache(160)
    interrupt = Interrupt()
    [expected] = decoder.forward([Feed(cache, IDS, 1, interrupt)])
    cache.truncate(100)
    interrupt.set()
    with pytest.raises(Interrupted):
        decoder.forward([Feed(cache, IDS[100:], 1, interrupt)])
    assert np.allclose(decoder.forward([Feed(cache, IDS[100:], 1)])[0], expected, atol=1e-5)
    with pytest.raises(IndexError):
        decoder.join(decoder.new_cache(32), cache, 0, 33)


@pytest.mark.parametrize(
    ("architecture", "changes"), [("gpt2", {}), ("mistral", {"sliding_window": 16}), ("mamba", {})]
)
def test_other_architectures_run_through_transformers(tmp_path, architecture, changes):
    model = tiny.model(architecture, **changes)
    decoder = load_model(tiny.model_folder(tmp_path, made=model), tiny.CPU, "float32").decoder
    assert isinstance(decoder, HfDecoder)
    check_contract(decoder, model, 1e-4)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("build", BUILDS)
def test_the_kernel_gives_the_same_bits_at_any_width_and_thread_count(build, bits, monkeypatch):
    decoder = native(build, bits)(tiny.model("qwen3", rows=4100, intermediate_size=600))

    def logits(width):
        cache = decoder.new_cache(160)
        chunks = [IDS[start : start + width] for start in range(0, 150, width)]
        return np.concatenate([decoder.forward([Feed(cache, chunk, len(chunk))])[0] for chunk in chunks])

    alone = logits(1)
    assert all(np.array_equal(logits(width), alone) for width in (2, 5, 13, 150))
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert all(np.array_equal(logits(width), alone) for width in (1, 150))
    with pytest.raises(IndexError):
        decoder.forward([Feed(decoder.new_cache(32), IDS, 1)])


@pytest.mark.parametrize("build", BUILDS)
def test_four_bits_lose_nothing_of_weights_that_have_sixteen_levels(build, monkeypatch):
    model = tiny.model("qwen2")
    for name, weight in model.state_dict().items():
        if name.endswith("proj.weight"):
            weight.copy_(torch.randint(-8, 8, weight.shape) / 50)
            weight[:, ::32] = -8 / 50
    monkeypatch.setattr(packing, "_column_scales", lambda matrix, norm: np.ones_like(norm))
    check_contract(native(build, 4)(model), model, 0.05)


@pytest.mark.parametrize("build", BUILDS)
def test_four_bits_do_not_mind_a_norm_that_enlarges_some_inputs(build):
    """The model computes the same after the change, but its shrunken columns would all round to zero."""
    model = tiny.model()

    def error():
        decoder = native(build, 4)(model)
        [logits] = decoder.forward([Feed(decoder.new_cache(160), IDS, 150)])
        expected = model(torch.tensor([IDS])).logits[0].detach().numpy()
        return np.linalg.norm(logits - expected) / np.linalg.norm(expected)

    before = error()
    for name, weight in model.state_dict().items():
        if name.endswith("layernorm.weight"):
            weight[::2] *= 6
        if name.split(".")[-2] in ("q_proj", "k_proj", "v_proj", "gate_proj", "up_proj"):
            weight[:, ::2] /= 6
    assert error() == pytest.approx(before, rel=0.1)


@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize("build", BUILDS)
def test_a_shortlisted_head_gives_the_likeliest_tokens_their_true_logits(build, tied, monkeypatch):
    monkeypatch.setitem(packing.MIN_SHORTLISTED_ROWS, 8, 9000)
    model = tiny.model(rows=9001, tie_word_embeddings=tied)
    model.get_output_embeddings().weight.data += 0.3 * torch.randn(64)  # real rows have much in common
    decoder = native(build)(model)
    [output] = decoder.forward_with_states([Feed(decoder.new_cache(160), IDS, 40)])
    true = output.states @ model.get_output_embeddings().weight.detach().numpy().T
    errors = np.abs(output.logits - true)
    assert np.take_along_axis(errors, np.argsort(-true)[:, :50], 1).max() < 0.01 < np.median(errors)
    assert errors.mean() < 0.1 * true.std(1).mean()


@pytest.mark.skipif(
    platform.system() + platform.machine() != "Linuxx86_64" or not shutil.which("gcc"), reason="no kernel"
)
def test_the_optional_kernel_did_compile_where_it_can():
    assert "avx2" in usable_builds()
