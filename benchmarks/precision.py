"""Does training in int8 learn as much in a step as in float32, and how much sooner?

python benchmarks/precision.py path/to/repository
"""

import argparse
from pathlib import Path

from common import BASE, trained

from repotune.core.config.sections import TrainSettings
from repotune.core.config.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--steps", type=int, default=24)
    arguments = parser.parse_args()
    for dtype in ("int8", "float32"):
        train = TrainSettings(steps=arguments.steps, validations=1)
        with trained([arguments.repository], Settings(base=arguments.base, dtype=dtype, train=train)) as generation:
            training = generation.training
        losses = " to ".join(f"{loss:.3f}" for _, loss in training.validations)
        print(f"{dtype}: {training.seconds:.0f} s, validation loss from {losses}", flush=True)


if __name__ == "__main__":
    main()
