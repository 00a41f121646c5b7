"""The Muon optimiser. torch's always computes in bfloat16, so devices that are slow at that get one in float32."""

from typing import Any

import torch

_ADAMW_UPDATE_RMS = 0.2  # as in torch's `match_rms_adamw`


class Float32Muon(torch.optim.Muon):
    """torch's Muon, with the same settings and state, in float32.

    Emulated bfloat16 would take longer than the rest of a small model's step.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for matrix in group["params"]:
                if matrix.grad is not None:
                    self._update(matrix, matrix.grad, group)

    def _update(self, matrix: torch.Tensor, gradient: torch.Tensor, group: dict[str, Any]) -> None:
        state = self.state[matrix]
        if not state:
            state["momentum_buffer"] = torch.zeros_like(matrix)
        average = state["momentum_buffer"].lerp_(gradient, 1 - group["momentum"])
        direction = _orthogonalized(gradient.lerp(average, group["momentum"]), group)
        matrix.mul_(1 - group["lr"] * group["weight_decay"])
        matrix.sub_(direction, alpha=group["lr"] * _ADAMW_UPDATE_RMS * max(matrix.shape) ** 0.5)


def muon(matrices: list[torch.nn.Parameter], weight_decay: float, dtype: torch.dtype) -> torch.optim.Optimizer:
    """Return a Muon for a device whose fastest type is `dtype`.

    Its updates are scaled to the size of AdamW's, so that a learning rate means the same for both.
    """
    optimizer_class = torch.optim.Muon if dtype == torch.bfloat16 else Float32Muon
    return optimizer_class(matrices, weight_decay=weight_decay, adjust_lr_fn="match_rms_adamw")


def _orthogonalized(matrix: torch.Tensor, group: dict[str, Any]) -> torch.Tensor:
    """Return the matrix after Newton-Schulz steps, which push every singular value towards 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalized(matrix.T, group).T
    linear, cubic, quintic = group["ns_coefficients"]
    matrix = matrix / matrix.norm().clamp(min=group["eps"])
    for _ in range(group["ns_steps"]):
        gram = matrix @ matrix.T
        polynomial = gram.addmm(gram, gram, beta=cubic, alpha=quintic)
        matrix = matrix.addmm(polynomial, matrix, beta=linear)
    return matrix
