"""What several benchmarks share. Heavy imports wait until they are needed, since some scripts measure their memory."""

import resource
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from repotune.core.config.settings import Settings
    from repotune.core.runs.generation import RunGeneration

BASE = "HuggingFaceTB/SmolLM2-135M"


def peak_bytes(usage: resource.struct_rusage) -> int:
    if sys.platform == "darwin":
        return usage.ru_maxrss
    return usage.ru_maxrss * 1024


def train_unscored(repositories: Sequence[Path], settings: "Settings", folder: Path) -> "RunGeneration":
    """Train as `fit` does, or resume, and return a generation that has its adapter but is neither merged nor scored."""
    from repotune.app.training import wiring
    from repotune.app.training.driver import launch_training, needs_training
    from repotune.app.training.start import asked_record, begin_fit, resume_fit
    from repotune.core.runs.assessment import Assessment
    from repotune.core.runs.bases import base_name
    from repotune.core.runs.generation import RunGeneration
    from repotune.core.runs.run import claimed
    from repotune.finetune.backend import refuse

    sources, scored_paths = wiring.read_sources(repositories, settings)
    name = base_name(settings.base, settings.device)
    base, base_fingerprint = wiring.open_backend(settings, refuse).locate_base(name)
    asked = asked_record(sources, scored_paths, settings, name, base_fingerprint)
    with claimed(folder) as run:
        generation = run.fit
        if generation and generation.record.plan:
            resume_fit(run, generation, asked, sources)
        else:
            generation = begin_fit(run, asked, sources, base)
        if needs_training(generation):
            launch_training(generation, refuse)
        generation = RunGeneration.open(generation.folder)
        if not generation.is_pending:
            return generation
        generation.assess(Assessment())
        return run.accept(generation)


@contextmanager
def trained(repositories: Sequence[Path], settings: "Settings") -> Iterator["RunGeneration"]:
    """Do what `train_unscored` does, in a temporary folder."""
    with tempfile.TemporaryDirectory() as folder:
        yield train_unscored(repositories, settings, Path(folder))
