"""Have the base write the text of the anchors, in many languages. Training only compares predictions on it.

python benchmarks/anchors.py
"""

import argparse
import re

from commits import open_completer
from common import BASE

from repotune.core import storage
from repotune.core.config.sections import Sampling
from repotune.core.engine.generation import Request
from repotune.core.progress import bar, show_notes
from repotune.core.prompt.builder import Prompt
from repotune.finetune.anchors import ANCHOR_TEXT

STARTS = (
    "import os\n",
    "class",
    "def",
    "    def __init__(self,",
    "#include <stdio.h>\n",
    "template <typename T>\n",
    "public class",
    "import java.util.",
    "using System;\n",
    "export function",
    "const {",
    "package main\n",
    "pub fn",
    "impl",
    "<?php\n",
    "require '",
    "#!/bin/bash\n",
    "CREATE TABLE",
    "<!DOCTYPE html>\n",
    "## Usage\n",
)
SAMPLE_TOKENS = 200
FEWEST_LINES = 8
SMALLEST_SHARE_DISTINCT = 0.7  # of a sample's lines
# The text goes out with the package, so it must name no person, site, private folder or credential.
UNWANTED = re.compile(
    r"(?i:copyright|author|licen[sc]e|http|www\.|\.com|passw|secret|token|created by|/home/|/users/|<email>|<key>)"
    r"|\.\./share|\b[A-Z][a-z]+ [A-Z][a-z]+\b|\w@\w|\w{28}|[^\t\n -~]"
)


def is_usable(sample: str) -> bool:
    lines = [line for line in sample.splitlines() if line.strip()]
    is_varied = len(lines) >= FEWEST_LINES and len(set(lines)) >= SMALLEST_SHARE_DISTINCT * len(lines)
    return is_varied and not UNWANTED.search(sample)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--rounds", type=int, default=50, help="the samples that are drawn from each start")
    arguments = parser.parse_args()
    show_notes()
    engine = open_completer(arguments.base).engine
    prompts = [Prompt(tuple(engine.tokenizer.encode(start))) for start in STARTS]
    samples = []
    with bar("Sampling", arguments.rounds) as advance:
        for number in range(arguments.rounds):
            requests = [
                Request(prompt, SAMPLE_TOKENS, Sampling(temperature=1.0, top_k=40, seed=seed))
                for seed, prompt in enumerate(prompts, number * len(prompts))
            ]
            for start, generation in zip(STARTS, engine.generate_batch(requests), strict=True):
                whole_lines = (start + generation.text).rpartition("\n")[0]
                samples.append(re.sub(r"(?m)[ \t]+$", "", whole_lines).rstrip())
            advance(number + 1, "")
    usable = list(filter(is_usable, samples))
    storage.write_text(ANCHOR_TEXT, "\n\n".join(usable) + "\n")
    print(f"Wrote {len(usable)} of {len(samples)} samples to {ANCHOR_TEXT}.")


if __name__ == "__main__":
    main()
