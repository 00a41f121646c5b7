"""In int8, the gradient of a softmax comes from a sample of its entries."""

import pytest
import tiny
import torch

from repotune.core.model.native import training as kernel
from repotune.core.model.native.library import usable_builds
from repotune.core.train.int8 import Int8Head
from repotune.finetune.lora.attention import AttentionBlocks
from repotune.finetune.packing import Branch

pytestmark = pytest.mark.skipif(not usable_builds(), reason="needs the kernel")

BRANCHES = [Branch(0, 300, ()), Branch(300, 340, tuple(range(200)))]


def attention_gradients(sharpness, sampled, seed=0, nudge=0.0):
    random = torch.Generator().manual_seed(seed)
    query = torch.randn(340, 4, 32, generator=random)
    memory = torch.randn(340, 2, 2, 32, generator=random)
    grad_attended = torch.randn(340, 128, generator=random)
    inputs = [(query * (sharpness + nudge)).requires_grad_(), (memory + 3).requires_grad_()]
    tree = AttentionBlocks(BRANCHES, range(340), tiny.CPU, sampled).end_to_end
    return torch.autograd.grad(kernel.attend(*inputs, tree, sampled), inputs, grad_attended)


def error(ours, theirs):
    return ((ours - theirs).norm() / theirs.norm()).item()


def test_peaked_attention_gets_a_close_gradient_whose_errors_average_out():
    exact = attention_gradients(3, sampled=False)
    samples = [attention_gradients(3, sampled=True, nudge=number * 1e-5) for number in range(32)]
    for part, theirs in enumerate(exact):
        one = samples[0][part]
        mean = torch.stack([sample[part] for sample in samples]).mean(0)
        assert 0.01 < error(one, theirs) < 0.25
        assert error(mean, theirs) < 0.4 * error(one, theirs)


def test_flat_attention_gets_the_exact_one():
    assert all(map(torch.equal, attention_gradients(0.3, sampled=True), attention_gradients(0.3, sampled=False)))


def test_the_threads_have_no_say():
    alone = attention_gradients(3, sampled=True)
    torch.set_num_threads(3)
    try:
        assert all(map(torch.equal, attention_gradients(3, sampled=True), alone))
    finally:
        torch.set_num_threads(1)


def test_the_heads_gradient_is_close_and_never_reads_its_padding():
    torch.manual_seed(0)
    rows = torch.randn(1001, 64)
    logits = torch.randn(50, 1024) * 4
    kernel.cross_entropy(logits, torch.randint(1001, (50,)), 1001)
    assert error(Int8Head(rows).backward(logits), logits[:, :1001] @ rows) < 0.08
