"""How soon does a small repository overfit? The validation loss through whole runs of several lengths.

python benchmarks/overfitting.py smolagents/examples --include '/*.py'
"""

import argparse
from pathlib import Path

from common import BASE, trained

from repotune.core.config.reading import read_settings
from repotune.core.config.settings import Settings
from repotune.core.runs.snapshot import load_corpus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--include", action="append", default=[])
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--passes", type=int, nargs="+", default=[1, 2, 4, 8, 16])
    arguments = parser.parse_args()
    for passes in arguments.passes:
        chosen = {"base": arguments.base, "corpus.include": arguments.include, "train.passes": passes}
        settings = read_settings(Settings, None, chosen | {"corpus.validation_share": 0.25})
        with trained([arguments.repository], settings) as run:
            size = sum(len(document.text) for document in load_corpus(run.corpus).part("train"))
        curve = ", ".join(f"{loss:.3f}" for _, loss in run.training.validations)
        print(f"{size:,} characters, {passes} passes, {run.plan.steps} steps: {curve}", flush=True)


if __name__ == "__main__":
    main()
