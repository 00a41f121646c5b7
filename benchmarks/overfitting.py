"""How soon does a small repository overfit? This prints the validation loss through whole runs of several lengths.

python benchmarks/overfitting.py smolagents/examples --include '/*.py'
"""

import argparse
from pathlib import Path

from common import BASE, trained

from repotune.core.config.sections import CorpusSettings, TrainSettings
from repotune.core.config.settings import Settings
from repotune.core.runs.snapshot import load_corpus

VALIDATION_SHARE = 0.25  # the usual share of a small repository would be too little to measure on


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--include", action="append", default=[])
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--passes", type=int, nargs="+", default=[1, 2, 4, 8, 16])
    arguments = parser.parse_args()
    corpus_settings = CorpusSettings(include=arguments.include, validation_share=VALIDATION_SHARE)
    for passes in arguments.passes:
        settings = Settings(base=arguments.base, corpus=corpus_settings, train=TrainSettings(passes=passes))
        with trained([arguments.repository], settings) as generation:
            num_characters = sum(len(document.text) for document in load_corpus(generation.corpus).part("train"))
        curve = ", ".join(f"{loss:.3f}" for _, loss in generation.training.validations)
        print(f"{num_characters:,} characters, {passes} passes, {generation.plan.steps} steps: {curve}", flush=True)


if __name__ == "__main__":
    main()
