"""The head's loss, as a task for the training loop, and how often its drafts are the target model's choice."""

from collections.abc import Sequence

import torch

from repotune.features.draft.batches import Batch
from repotune.features.draft.network import HeadNetwork

_DEEP_SHARE = 0.25  # of a batch's rows go past the first depth, which decides most of the speed
_DEEP_WEIGHT = 0.8  # a depth's positions count this much against those of the depth before
_NOISE = 0.3  # is added to the states that the head reads in training, in units of their own spread
_MIN_PROBABILITY = 1e-6
_MIN_LOG_PROBABILITY = -1e4


class HeadTask:
    less_memory = "Lower `draft.batch_positions`."

    def __init__(self, network: HeadNetwork, dtype: torch.dtype, kl_weight: float, state_weight: float = 0.0) -> None:
        self.module = network
        self.dtype = dtype
        self._kl_weight = kl_weight
        self._state_weight = state_weight
        network.output = network.output.to(dtype)
        # Each token's id in the draft vocabulary, or -1 for a token outside it.
        self._draft_ids = torch.full((len(network.embeddings),), -1)
        self._draft_ids[network.vocabulary.cpu()] = torch.arange(len(network.vocabulary))

    def loss(self, piece: Batch) -> torch.Tensor:
        deep_rows = max(1, round(len(piece.states) * _DEEP_SHARE))
        outputs = self._outputs(piece, deep_rows, noise=_NOISE if self.module.training else 0.0)
        losses = [self._state_weight * self._state_error(piece, outputs[0])]
        for depth, states in enumerate(outputs):
            losses.append(self._token_loss(piece, depth, states) * _DEEP_WEIGHT**depth)
        return torch.stack(losses).sum()

    @torch.no_grad()
    def hits(self, batch: Batch) -> torch.Tensor:
        """Return a mask of the drafts that are the target model's first choice: [depth, rows, CONTEXT]."""
        outputs = self._outputs(batch, len(batch.states))
        drafts = [self.module.vocabulary[self._logits(states).argmax(-1)] for states in outputs]
        return (torch.stack(drafts).cpu() == batch.topk_ids[..., 0]) & batch.valid

    def acceptance(self, batches: Sequence[Batch]) -> list[float]:
        """Return the share of hits at each depth.

        A depth counts where the drafts before it were accepted, and the text went on as the target model chose.
        """
        depth = len(batches[0].valid)
        num_hits = torch.zeros(depth)
        num_reached = torch.zeros(depth)
        for batch in batches:
            hits = self.hits(batch)
            on_track = (hits & (batch.targets == batch.topk_ids[..., 0])).cumprod(0).bool()
            reached = batch.valid & torch.cat([batch.valid[:1], on_track[:-1]])
            num_hits += (hits & reached).sum((1, 2))
            num_reached += reached.sum((1, 2))
        return (num_hits / num_reached.clamp(min=1)).tolist()

    def _outputs(self, batch: Batch, deep_rows: int, noise: float = 0.0) -> list[torch.Tensor]:
        network = self.module
        device = network.output.device
        states = batch.states.to(device).float()
        if noise:  # uniform noise of width sqrt(12) has a standard deviation of 1
            states = states + (torch.rand_like(states) - 0.5) * (noise * 12**0.5 / network.state_scale)
        with torch.autocast(device.type, self.dtype, enabled=self.dtype != torch.float32):
            return list(network.unrolled(states, batch.tokens.to(device), batch.starts.to(device), deep_rows))

    def _logits(self, states: torch.Tensor) -> torch.Tensor:
        return states.to(self.dtype) @ self.module.output.T

    def _token_loss(self, batch: Batch, depth: int, states: torch.Tensor) -> torch.Tensor:
        device = states.device
        rows = slice(len(states))
        targets = self._draft_ids[batch.targets[depth, rows]].to(device)
        topk = self._draft_ids[batch.topk_ids[depth, rows]].to(device)
        topk_lp = batch.topk_lp[depth, rows].to(device)
        per_position = distillation_loss(self._logits(states), targets, topk, topk_lp, self._kl_weight)
        return (per_position * batch.valid[depth, rows].to(device)).sum()

    def _state_error(self, batch: Batch, outputs: torch.Tensor) -> torch.Tensor:
        """Return the squared error against the target model's own next state.

        A state says far more than a token does, so with this loss the head overfits later.
        """
        errors = (outputs[:, :-1] - batch.states[:, 1:].to(outputs.device)) * self.module.state_scale
        followed = (batch.starts[:, 1:] == batch.starts[:, :-1]) & batch.valid[0, :, 1:]
        return (errors.square().mean(-1) * followed.to(outputs.device)).sum()


def distillation_loss(
    logits: torch.Tensor, targets: torch.Tensor, topk: torch.Tensor, topk_lp: torch.Tensor, kl_weight: float
) -> torch.Tensor:
    """Return cross-entropy plus KL at each position. Ids are those of the draft vocabulary, and -1 lies outside it.

    All that is outside the top K or the draft vocabulary is one more outcome, so neither side is renormalised.
    """
    ids = torch.cat([targets[..., None], topk], -1)
    log_probabilities = logits.log_softmax(-1, dtype=torch.float32).gather(-1, ids.clamp(min=0))
    cross_entropy = -log_probabilities[..., 0] * (targets >= 0)

    is_inside = topk >= 0
    head_lp = log_probabilities[..., 1:]
    head_shares = head_lp.exp() * is_inside
    target_shares = topk_lp.exp() * is_inside
    head_rest = (1 - head_shares.sum(-1)).clamp(min=_MIN_PROBABILITY)
    target_rest = (1 - target_shares.sum(-1)).clamp(min=_MIN_PROBABILITY)
    divergence_inside = (target_shares * (topk_lp.clamp(min=_MIN_LOG_PROBABILITY) - head_lp)).sum(-1)
    divergence_outside = target_rest * (target_rest / head_rest).log()
    return cross_entropy + kl_weight * (divergence_inside + divergence_outside)
