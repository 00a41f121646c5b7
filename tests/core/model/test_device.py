"""The decisions about a GPU, as functions of what it reports. None is needed to run these."""

import pytest
import tiny
import torch

from repotune import ConfigError
from repotune.core.model import device
from repotune.core.model.device import choose_device, free_memory, is_out_of_memory, why_unusable
from repotune.finetune.lora.attention import AttentionBlocks, batched
from repotune.finetune.packing import Branch

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.mark.parametrize(
    ("capability", "architectures", "usable"),
    [
        ((6, 1), CUDA_13, False),
        ((7, 0), CUDA_13, False),
        ((8, 9), CUDA_13, True),
        ((13, 0), CUDA_13, True),
        ((12, 0), ["sm_80", "sm_90"], False),
        ((9, 4), ["gfx90a", "gfx942"], True),
    ],
)
def test_a_card_needs_code_that_it_can_run(capability, architectures, usable):
    assert (why_unusable(capability, architectures) is None) == usable


def pretend(monkeypatch, capabilities, driver_works=True):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: driver_works)
    monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CUDA_13)


@pytest.mark.parametrize(("capability", "driver_works", "cause"), [((6, 1), True, "6.1"), ((8, 6), False, "driver")])
def test_auto_passes_over_a_card_that_torch_cannot_use(monkeypatch, capability, driver_works, cause):
    pretend(monkeypatch, [capability], driver_works)
    assert choose_device() == tiny.CPU
    with pytest.raises(ConfigError, match=cause):
        choose_device("cuda")


def test_of_two_cards_the_usable_one_is_taken(monkeypatch):
    pretend(monkeypatch, [(6, 1), (8, 6)])
    assert choose_device() == choose_device("cuda") == torch.device("cuda:1")


def test_blocks_that_torch_keeps_count_as_free(monkeypatch):
    for name, value in {"mem_get_info": (1, 24), "memory_reserved": 20, "memory_allocated": 3}.items():
        monkeypatch.setattr(torch.cuda, name, lambda _, value=value: value)
    assert free_memory(torch.device("cuda")) == 18


@pytest.mark.parametrize(("bfloat16_rate", "expected"), [(0.9, torch.bfloat16), (0.5, torch.float32)])
def test_a_macs_dtype_comes_from_a_product_that_outlasts_its_launch(monkeypatch, bfloat16_rate, expected):
    sizes = []
    rates = {torch.float32: 1, torch.bfloat16: bfloat16_rate}

    def matmul_rate(_, dtype, size):
        sizes.append(size)
        return rates[dtype]

    monkeypatch.setattr(device, "matmul_rate", matmul_rate)
    assert device._fastest_dtype.__wrapped__(torch.device("mps")) == expected
    assert min(sizes) >= 2048


def test_running_out_of_memory_is_known_on_every_device():
    with pytest.raises(RuntimeError) as on_the_cpu:
        torch.empty(1 << 60, dtype=torch.uint8)
    errors = [
        on_the_cpu.value,
        torch.OutOfMemoryError(),
        RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"),
    ]
    assert all(map(is_out_of_memory, errors))
    assert not is_out_of_memory(RuntimeError("shapes do not match"))


def test_training_attention_keeps_cudnn_out_also_when_it_is_computed_again(monkeypatch):
    allowed = []
    attend = torch.nn.functional.scaled_dot_product_attention

    def watched(*arguments):
        allowed.append(torch.backends.cuda.cudnn_sdp_enabled())
        return attend(*arguments)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    blocks = AttentionBlocks([Branch(0, 8, ())], range(8), tiny.CPU, sampled=False)
    batched(torch.randn(8, 2, 32, requires_grad=True), torch.randn(8, 2, 1, 32), blocks).sum().backward()
    assert allowed == [False, False]
