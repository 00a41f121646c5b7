"""What several benchmarks share. Heavy imports wait until they are needed."""

import resource
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from repotune.core.config.settings import Settings
    from repotune.core.runs.run import Run

BASE = "HuggingFaceTB/SmolLM2-135M"


def peak_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


@contextmanager
def trained(repository: Path, settings: "Settings") -> Iterator["Run"]:
    """A temporary run that has its adapter, and is neither merged nor scored."""
    from repotune.app.sources import read_sources
    from repotune.app.start import find_base, open_run
    from repotune.app.training import tune
    from repotune.core.model.device import choose_device
    from repotune.core.runs.run import Run
    from repotune.core.train.devices import Devices

    with tempfile.TemporaryDirectory() as folder:
        open_run(Path(folder), read_sources([repository], settings), settings, find_base(settings), True)
        tune(Path(folder), Devices(choose_device(settings.device)))
        yield Run.open(Path(folder))
