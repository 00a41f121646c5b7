"""Training holes for people to look at. No weights are loaded."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Hole
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import scan
from repotune.core.model.folders import locate_tokenizer
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.bases import base_name
from repotune.finetune.holes import draw_holes


def preview_holes(paths: Sequence[Path], settings: Settings, count: int) -> list[Hole]:
    corpus = scan(paths, settings.corpus)
    # Where files are split within themselves, they are shown whole: the held-out ends are no secret from people.
    documents = corpus.training_files
    holes = draw_holes(documents, Languages(settings.corpus.languages), settings.examples, count, settings.seed)
    if settings.base:
        tokenizer = Tokenizer.load(locate_tokenizer(base_name(settings.base, settings.device)))
        holes = (hole for hole in holes if len(tokenizer.encode(hole.middle)) <= settings.examples.middle_tokens)
    return list(islice(holes, count))
