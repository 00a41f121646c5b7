"""How much of training should go to the layout without a lead, in which llama-server asks?

One run is trained for each value of `examples.no_lead_share`, for equal steps. Each is scored on lines of the
validation files, as `repotune serve` runs it and as llama-server runs its export. The others are compared with the
first. The intervals are over files, and leave out the luck of the seed. A broken-off benchmark goes on where it was.

python benchmarks/no_lead.py path/to/go-sdk --until bcbfe0c
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from common import BASE, train_unscored
from headline import answers_of, compare, in_points, validation_set

from repotune.app.training.driver import build_trained
from repotune.core.config.reading import read_settings
from repotune.core.config.settings import Settings
from repotune.core.progress import show_notes
from repotune.evaluate.scoring import Answer
from repotune.evaluate.verdict import paired_interval


@dataclass(frozen=True)
class Trial:
    share: float
    served: list[Answer]
    exported: list[Answer]


def run_trial(arguments: argparse.Namespace, share: float) -> Trial:
    overrides = {
        "base": arguments.base,
        "corpus.until": arguments.until,
        "examples.no_lead_share": share,
        "train.steps": arguments.steps,
        "train.validations": 1,  # the share changes the validation examples, so they must not choose among steps
    }
    settings = read_settings(Settings, None, overrides)
    generation = build_trained(train_unscored([arguments.repository], settings, arguments.out / f"{share:g}"))
    training = generation.training
    print(f"Share {share:g}: step {training.best_step} of {len(training.losses)}, {training.passes:.2f} passes")

    eval_set = validation_set(generation, arguments.lines)
    served = answers_of("served", generation, "tuned", eval_set)
    exported = answers_of("exported", generation, "exported", eval_set)
    print(f"  {fmean(not answer.ran_on for answer in exported):.1%} of the export's answers end", flush=True)
    return Trial(share, served, exported)


def print_difference(trial: Trial, reference: Trial) -> None:
    print(f"Share {trial.share:g} less share {reference.share:g}")
    compare("served", trial.served, reference.served)
    compare("exported", trial.exported, reference.exported)
    fewer_run_on = paired_interval(reference.exported, trial.exported, "ran_on")
    print(f"  the export's answers that end: {in_points(fewer_run_on)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--until", help="learn the repository as of this commit")
    parser.add_argument("--shares", type=float, nargs="+", default=[0.4, 0.0])
    parser.add_argument("--steps", type=int, default=80)
    parser.add_argument("--lines", type=int, default=120)
    parser.add_argument("--out", type=Path, default=Path("runs/no-lead"), help="each share gets a run in this folder")
    arguments = parser.parse_args()
    show_notes()
    reference = run_trial(arguments, arguments.shares[0])
    for share in arguments.shares[1:]:
        print_difference(run_trial(arguments, share), reference)


if __name__ == "__main__":
    main()
