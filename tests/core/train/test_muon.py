import pytest
import torch

from repotune.core.train.muon import Float32Muon, muon


@pytest.mark.parametrize("shape", [(24, 64), (64, 24)])
def test_float32_follows_torchs_own_steps_and_keeps_the_same_state(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    theirs = torch.nn.Parameter(start.clone())
    ours = torch.nn.Parameter(start.clone())
    optimizers = [muon([theirs], 0.1, torch.bfloat16), muon([ours], 0.1, torch.float32)]
    assert [type(optimizer) for optimizer in optimizers] == [torch.optim.Muon, Float32Muon]
    for _ in range(4):
        gradient = torch.randn(shape)
        theirs.grad = gradient
        ours.grad = gradient
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - start).norm()
    torch.testing.assert_close(*(optimizer.state_dict()["state"] for optimizer in optimizers))
