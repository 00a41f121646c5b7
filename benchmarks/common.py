"""What several benchmarks share. Heavy imports wait until they are needed."""

import resource
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from repotune.core.config.settings import Settings
    from repotune.core.runs.run import Run

BASE = "HuggingFaceTB/SmolLM2-135M"


def peak_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


@contextmanager
def trained(repositories: Sequence[Path], settings: "Settings") -> Iterator["Run"]:
    """A temporary run that has its adapter, and is neither merged nor scored."""
    from repotune.app import wiring
    from repotune.app.start import open_run
    from repotune.app.training import run_stage, tune
    from repotune.core.runs.run import Run
    from repotune.finetune.backend import refuse

    with tempfile.TemporaryDirectory() as folder, ExitStack() as held:
        sources, paths = wiring.read_sources(repositories, settings)
        run = open_run(Path(folder), sources, paths, settings, wiring.open_backend(settings, refuse), True, held)
        run_stage(tune, run, refuse)
        yield Run.open(run.folder)
