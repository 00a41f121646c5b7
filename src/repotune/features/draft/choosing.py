"""Whether to draft with a model's head: only if it has one, and if that pays on this device."""

from collections.abc import Sequence
from pathlib import Path

from repotune.core.config.sections import DraftSettings
from repotune.core.engine.drafting import Drafter
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.model.decoders.protocol import Decoder, Feed
from repotune.core.model.folders import model_fingerprint
from repotune.core.model.loading import Model
from repotune.core.progress import log
from repotune.core.runs.run import DRAFT
from repotune.errors import RepotuneError
from repotune.features.draft.drafter import COLD_SLOWDOWN, HeadDrafter, fastest_seconds
from repotune.features.draft.head import RECORD, Head

# Times plain decoding's speed that a head must give alone. Lookup gives about as much, and costs less.
_MIN_GAIN = 1.2
_MIN_GAIN_BESIDE_AN_INDEX = 1.6


def with_head(
    name: str | Path, folder: Path, model: Model, has_index: bool, draft: DraftSettings, device: str
) -> Drafter:
    """Return lookup, together with the model's head if it has one that pays."""
    lookup = LookupDrafter()
    own = Path(name).expanduser() / DRAFT
    if not (draft.head or (own / RECORD).is_file()):
        return lookup
    try:
        head = Head.load(draft.head or own, model_fingerprint(folder))
    except RepotuneError as error:
        if draft.head:
            raise
        log.warning("%s Going on without it.", error)
        return lookup
    drafter = HeadDrafter(head, model, device, lookup)
    if draft.use != "auto":
        return drafter
    gain = expected_gain(drafter, head.record.acceptance, model.decoder)
    if gain < (_MIN_GAIN_BESIDE_AN_INDEX if has_index else _MIN_GAIN):
        log.info(
            "The draft head is left off: on this device it would give %.2f times the speed of plain decoding, and "
            "lookup alone gives more. `draft.use: always` turns it on.",
            gain,
        )
        return lookup
    return drafter


def expected_gain(drafter: HeadDrafter, acceptance: Sequence[float], target_model: Decoder) -> float:
    """Return how many times as fast as plain decoding the head alone would be here, at its best depth."""
    if not target_model.rolls_back:
        return 0.0
    cache = target_model.new_cache(2 * len(acceptance) + 2)

    def step(width: int) -> None:
        cache.truncate(1)
        target_model.forward([Feed(cache, [0] * width, width)])

    target_model.forward([Feed(cache, [0], 0)])
    plain_seconds = fastest_seconds(lambda: step(1))
    widest_seconds = fastest_seconds(lambda: step(len(acceptance) + 1))
    checking_seconds = max(0.0, widest_seconds - plain_seconds) / len(acceptance)
    guess_seconds = checking_seconds + COLD_SLOWDOWN * drafter.step_seconds
    gains = []
    expected_tokens = 1.0
    chance = 1.0
    for depth, share in enumerate(acceptance, 1):
        chance *= share
        expected_tokens += chance
        gains.append(expected_tokens * plain_seconds / (plain_seconds + depth * guess_seconds))
    return max(gains)
