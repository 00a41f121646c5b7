"""Which words are common in the names of programs? This writes the list that `secrets/vocabulary.py` reads.

Each folder holds packages, as site-packages and node_modules do. A word counts if several of them use it in a name.

python benchmarks/code_words.py FOLDER ... > src/repotune/core/corpus/secrets/code_words.txt
"""

import argparse
import re
import textwrap
from collections import Counter
from pathlib import Path
from random import Random

MIN_PACKAGES = 5
CHARACTERS_PER_PACKAGE = 600_000
CHARACTERS_PER_FILE = 20_000
SUFFIXES = (".py", ".pyi", ".js", ".ts", ".h")
COMPOUND_NAME = re.compile(r"\b(?=\w*(?:[a-z][A-Z]|[A-Za-z]_[A-Za-z]))[A-Za-z_]{4,60}\b")
WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z][a-z]{2}|[A-Z]{3,}(?![a-z])")


def words_in(package: Path) -> set[str]:
    files = sorted(file for file in package.rglob("*") if file.suffix in SUFFIXES and file.is_file())
    Random(0).shuffle(files)
    text = ""
    for file in files:
        text += file.read_text(errors="replace")[:CHARACTERS_PER_FILE]
        if len(text) > CHARACTERS_PER_PACKAGE:
            break
    names = " ".join(set(COMPOUND_NAME.findall(text)))
    return {word.lower() for word in WORD.findall(names)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    counts: Counter[str] = Counter()
    for folder in parser.parse_args().folders:
        for package in filter(Path.is_dir, folder.iterdir()):
            counts.update(words_in(package))
    common = sorted(word for word, count in counts.items() if count >= MIN_PACKAGES)
    print(textwrap.fill(" ".join(common), 120))


if __name__ == "__main__":
    main()
