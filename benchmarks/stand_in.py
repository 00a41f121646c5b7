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

from repotune.core.config.settings import Settings
from repotune.core.progress import show_notes
from repotune.core.runs.layouts import LAYOUT_FILE
from repotune.core.runs.opening import model_folder
from repotune.export.exporting import merge_run
from repotune.features.pretrain.bpe import splitter

# A lead of one line is plain FIM whose middle starts with a line. A short suffix buys more holes.
PROMPT = {"order": "prefix_first", "lead_lines": 1, "cursor_context": False, "suffix_tokens": 64}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("code", nargs="+", type=Path)
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    show_notes()
    with tempfile.TemporaryDirectory() as scratch:
        base = shutil.copytree(model_folder(arguments.base)[0], Path(scratch, "base"))
        tokenizer = tokenizers.Tokenizer.from_file(str(base / "tokenizer.json"))
        tokenizer.pre_tokenizer = splitter(None)
        tokenizer.save(str(base / "tokenizer.json"))
        train = {"minutes": arguments.minutes, "learning_rate": 1e-3}
        with trained(arguments.code, Settings(base=str(base), prompt=PROMPT, train=train)) as run:
            merge_run(run)
            shutil.copytree(run.model, arguments.out, ignore=shutil.ignore_patterns(LAYOUT_FILE))


if __name__ == "__main__":
    main()
