"""torch's Muon for devices that have no fast bfloat16, in which it always computes."""

from typing import Any

import torch


class Float32Muon(torch.optim.Muon):
    """The same settings and state. Emulated bfloat16 would take longer than the rest of a small model's step."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for matrix in (parameter for parameter in group["params"] if parameter.grad is not None):
                if not self.state[matrix]:
                    self.state[matrix]["momentum_buffer"] = torch.zeros_like(matrix)
                average = self.state[matrix]["momentum_buffer"].lerp_(matrix.grad, 1 - group["momentum"])
                direction = _orthogonal(matrix.grad.lerp(average, group["momentum"]), group)
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(direction, alpha=group["lr"] * 0.2 * max(matrix.shape) ** 0.5)


def muon(matrices: list[torch.nn.Parameter], weight_decay: float, dtype: torch.dtype) -> torch.optim.Optimizer:
    """`dtype` is the device's fastest. Updates are scaled to AdamW's size, so that rates mean the same for both."""
    kind = torch.optim.Muon if dtype == torch.bfloat16 else Float32Muon
    return kind(matrices, weight_decay=weight_decay, adjust_lr_fn="match_rms_adamw")


def _orthogonal(matrix: torch.Tensor, group: dict[str, Any]) -> torch.Tensor:
    """Newton-Schulz steps, which push every singular value towards 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T, group).T
    linear, cubic, quintic = group["ns_coefficients"]
    matrix = matrix / matrix.norm().clamp(min=group["eps"])
    for _ in range(group["ns_steps"]):
        square = matrix @ matrix.T
        matrix = matrix.addmm(square.addmm(square, square, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
