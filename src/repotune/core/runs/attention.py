"""Whether a base reads its prompts in blocks. A trial settles that once, and until then it has full attention."""

from collections.abc import Callable

from repotune.core.config.sections import Attention
from repotune.core.engine.block_trial import MAX_DIVERGENCE, BlockTrial, block_trial_steps
from repotune.core.engine.completer import Completer
from repotune.core.engine.jobs import Steps
from repotune.core.migrations import formats
from repotune.core.progress import log
from repotune.core.prompt.reading import IN_BLOCKS
from repotune.core.runs.remembered import recall, remember
from repotune.errors import ConfigError

Trial = Callable[[], Steps[None]]
"""The work of a trial that is still due. When it ends, its engine reads as the result says."""


def choose_attention(completer: Completer, asked: Attention, base_fingerprint: str) -> Trial | None:
    """Set how a completer's engine reads, and return the trial if one is due. A base has one for each prompt format."""
    engine = completer.engine
    if asked == "blocks" and not engine.model.decoder.can_join:
        raise ConfigError("This model's cached tokens cannot be moved, so it has no blocks. Set `attention` to auto.")
    if asked == "full" or not engine.model.decoder.can_join:
        return None
    key = f"{base_fingerprint} {completer.builder.layout.format.name}"
    known = recall(formats.BLOCK_TRIAL, BlockTrial, key)
    if asked == "blocks" or (known and known.passed):
        engine.reading = IN_BLOCKS
    if asked == "blocks" or known:
        return None

    def trial() -> Steps[None]:
        result = recall(formats.BLOCK_TRIAL, BlockTrial, key)  # another process may have made it
        if result is None:
            result = yield from block_trial_steps(engine.model, completer.builder.layout)
            if result.is_conclusive:  # if not, other lengths may yet have blocks to try
                remember(formats.BLOCK_TRIAL, key, result)
            _say(result)
        if result.passed:
            engine.reading = IN_BLOCKS

    return trial


def _say(result: BlockTrial) -> None:
    if not result.is_conclusive:
        log.info("This base's prompts have too little to read apart, so they are read whole.")
        return
    outcome = "so it is used from now on" if result.passed else "so prompts are read whole, which is slower"
    log.info(
        "Block attention moves this base's predictions by %.3f nats a token, and may move them by %.2f, %s.",
        result.divergence,
        MAX_DIVERGENCE,
        outcome,
    )
