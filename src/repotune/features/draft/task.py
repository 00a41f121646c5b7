"""The head's loss, as a task for the training loop, and how often its drafts are the target model's choice."""

from collections.abc import Sequence

import torch

from repotune.features.draft.batches import Batch
from repotune.features.draft.network import HeadNetwork

_DEEP_SHARE = 0.25  # of a batch's rows go past the first depth, which decides most of the speed
_DEEP_WEIGHT = 0.8  # of each depth's positions, against the depth before
_NOISE = 0.3  # on the states that it reads in training, in their own spread
_TINY = 1e-6


class HeadTask:
    less_memory = "Lower `draft.batch_positions`."

    def __init__(self, network: HeadNetwork, dtype: torch.dtype, kl_weight: float, state_weight: float = 0.0) -> None:
        self.module, self.dtype, self._kl_weight, self._state_weight = network, dtype, kl_weight, state_weight
        network.output = network.output.to(dtype)
        self._places = torch.full((len(network.embeddings),), -1)  # in the draft vocabulary
        self._places[network.vocabulary.cpu()] = torch.arange(len(network.vocabulary))

    def loss(self, piece: Batch) -> torch.Tensor:
        deep_rows = max(1, round(len(piece.states) * _DEEP_SHARE))
        outputs = self._outputs(piece, deep_rows, _NOISE * self.module.training)
        losses = [self._state_weight * self._state_error(piece, outputs[0])]
        for depth, logits in enumerate(map(self._logits, outputs)):
            here = (depth, slice(len(logits)))
            given = (self._places[piece.targets[here]], self._places[piece.topk_ids[here]], piece.topk_lp[here])
            targets, topk, topk_lp = (tensor.to(logits.device) for tensor in given)
            per_position = distillation_loss(logits, targets, topk, topk_lp, self._kl_weight)
            losses.append((per_position * piece.valid[here].to(logits.device)).sum() * _DEEP_WEIGHT**depth)
        return torch.stack(losses).sum()

    @torch.no_grad()
    def hits(self, batch: Batch) -> torch.Tensor:
        """Whether each draft is the target model's first choice: [depth, rows, CONTEXT]."""
        outputs = self._outputs(batch, len(batch.states))
        drafts = [self.module.vocabulary[self._logits(states).argmax(-1)] for states in outputs]
        return (torch.stack(drafts).cpu() == batch.topk_ids[..., 0]) & batch.valid

    def acceptance(self, batches: Sequence[Batch]) -> list[float]:
        """A depth counts where the drafts before it were accepted, and the text went on as the target model chose."""
        right, asked = torch.zeros(2, len(batches[0].valid))
        for batch in batches:
            hits = self.hits(batch)
            on_track = (hits & (batch.targets == batch.topk_ids[..., 0])).cumprod(0).bool()
            reached = batch.valid & torch.cat([batch.valid[:1], on_track[:-1]])
            right, asked = right + (hits & reached).sum((1, 2)), asked + reached.sum((1, 2))
        return (right / asked.clamp(min=1)).tolist()

    def _outputs(self, batch: Batch, deep_rows: int, noise: float = 0.0) -> list[torch.Tensor]:
        network, device = self.module, self.module.output.device
        states = batch.states.to(device).float()
        if noise:
            states = states + (torch.rand_like(states) - 0.5) * (noise * 12**0.5 / network.state_scale)
        with torch.autocast(device.type, self.dtype, enabled=self.dtype != torch.float32):
            return list(network.unrolled(states, batch.tokens.to(device), batch.starts.to(device), deep_rows))

    def _logits(self, states: torch.Tensor) -> torch.Tensor:
        return states.to(self.dtype) @ self.module.output.T

    def _state_error(self, batch: Batch, outputs: torch.Tensor) -> torch.Tensor:
        """Against the target model's own next state. It says far more than a token does, so the head overfits later."""
        errors = (outputs[:, :-1] - batch.states[:, 1:].to(outputs.device)) * self.module.state_scale
        followed = (batch.starts[:, 1:] == batch.starts[:, :-1]) & batch.valid[0, :, 1:]
        return (errors.square().mean(-1) * followed.to(outputs.device)).sum()


def distillation_loss(
    logits: torch.Tensor, targets: torch.Tensor, topk: torch.Tensor, topk_lp: torch.Tensor, kl_weight: float
) -> torch.Tensor:
    """Cross-entropy plus KL at each position. Ids are places in the draft vocabulary, and -1 lies outside it.

    All that is outside the top K or the draft vocabulary is one more outcome, so neither side is renormalised.
    """
    places = torch.cat([targets[..., None], topk], -1)
    ours = logits.log_softmax(-1, dtype=torch.float32).gather(-1, places.clamp(min=0))
    hard, ours, inside = -ours[..., 0] * (targets >= 0), ours[..., 1:], topk >= 0
    theirs = topk_lp.exp() * inside
    their_rest, our_rest = ((1 - shares.sum(-1)).clamp(min=_TINY) for shares in (theirs, ours.exp() * inside))
    divergence = (theirs * (topk_lp.clamp(min=-1e4) - ours)).sum(-1) + their_rest * (their_rest / our_rest).log()
    return hard + kl_weight * divergence
