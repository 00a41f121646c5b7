"""Make a stand-in for a base with FIM training: a plain base, taught on other code to fill holes as Qwen does.

It has Qwen's markers and split pattern, and prefix-first order. The folder says nothing of how it was made, so `fit`
treats it as it would a download.

python benchmarks/stand_in.py .venv/lib/python3.*/site-packages/{rich,pydantic,httpx,click} --out runs/stand-in
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import tokenizers
from common import BASE, trained

from repotune.core.config.sections import PromptSettings, TrainSettings
from repotune.core.config.settings import Settings
from repotune.core.progress import show_notes
from repotune.core.runs.layouts import LAYOUT_FILE
from repotune.core.runs.opening import model_folder
from repotune.export.building import build_model_folder
from repotune.features.pretrain.bpe import splitter

# A lead of one line is plain FIM whose middle starts with a line. A short suffix buys more holes.
PROMPT = PromptSettings(order="prefix_first", lead_lines=1, suffix_tokens=64)
LEARNING_RATE = 1e-3


def copy_with_qwen_splitting(source: Path, target: Path) -> None:
    shutil.copytree(source, target)
    file = str(target / "tokenizer.json")
    tokenizer = tokenizers.Tokenizer.from_file(file)
    tokenizer.pre_tokenizer = splitter(None)
    tokenizer.save(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("code", nargs="+", type=Path)
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    show_notes()
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch, "base")
        copy_with_qwen_splitting(model_folder(arguments.base), base)
        train = TrainSettings(minutes=arguments.minutes, learning_rate=LEARNING_RATE)
        with trained(arguments.code, Settings(base=str(base), prompt=PROMPT, train=train)) as generation:
            build_model_folder(generation)
            shutil.copytree(generation.model, arguments.out, ignore=shutil.ignore_patterns(LAYOUT_FILE))


if __name__ == "__main__":
    main()
