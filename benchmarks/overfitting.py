"""How soon does a small repository overfit? The validation loss through whole runs of several lengths.

python benchmarks/overfitting.py smolagents/examples --include '/*.py'
"""

import argparse
import tempfile
from pathlib import Path

from repotune.config.reading import read_settings
from repotune.config.settings import Settings
from repotune.model.device import choose_device
from repotune.pipeline.run import Run
from repotune.pipeline.sources import read_sources
from repotune.pipeline.start import find_base, open_run
from repotune.pipeline.tune import tune
from repotune.train.devices import Devices


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--include", action="append", default=[])
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--passes", type=int, nargs="+", default=[1, 2, 4, 8, 16])
    arguments = parser.parse_args()
    for passes in arguments.passes:
        chosen = {"base": arguments.base, "corpus.include": arguments.include, "train.passes": passes}
        settings = read_settings(Settings, None, chosen | {"corpus.validation_share": 0.25})
        sources = read_sources([arguments.repository], settings)
        with tempfile.TemporaryDirectory() as folder:
            open_run(Path(folder), sources, settings, find_base(settings), True)
            tune(Path(folder), Devices(choose_device()))
            run = Run.open(Path(folder))
        size = sum(len(each.text) for each in sources.corpus.part("train"))
        curve = ", ".join(f"{loss:.3f}" for _, loss in run.training.validations)
        print(f"{size:,} characters, {passes} passes, {run.plan.steps} steps: {curve}", flush=True)


if __name__ == "__main__":
    main()
