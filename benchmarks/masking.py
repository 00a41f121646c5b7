"""How many made-up secrets are masked, how much ordinary code is, and how fast folders are searched.

A secret counts as found only if all of it is masked. With folders, every mask in them is listed by path and line.

python benchmarks/masking.py [FOLDER ...]
"""

import argparse
import re
import time
from pathlib import Path

import yaml

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.document import Document
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.secrets import find_secrets
from repotune.core.corpus.source_files import mask_secrets, read_document
from repotune.core.corpus.walk import Found, walk

CASES = Path(__file__).parent / "secret_cases"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    arguments = parser.parse_args()
    for file in sorted(CASES.glob("*.yaml")):
        score(file)
    for folder in arguments.folders:
        search(folder)


def score(file: Path) -> None:
    positives = 0
    negatives = 0
    misses = []
    alarms = []
    cases = yaml.safe_load(file.read_bytes())
    languages = Languages()
    for name, block in cases.items():
        for case in block.strip().split("\n\n"):
            text, secret_offsets = unmark(case + "\n")
            found = find_secrets(text, languages.of(name))
            masked_offsets = {offset for start, end, _ in found for offset in range(start, end)}
            if secret_offsets:
                positives += 1
                if not secret_offsets <= masked_offsets:
                    misses.append(f"  missed in {name}: {case!r}")
            else:
                negatives += 1
                if masked_offsets:
                    alarms.append(f"  false alarm in {name}: {case!r}")
    hits = positives - len(misses)
    print(
        f"{file.stem}, {len(cases)} formats: recall {hits}/{positives} = {hits / positives:.1%}, "
        f"false alarms {len(alarms)}/{negatives} = {len(alarms) / negatives:.1%}",
        *misses,
        *alarms,
        sep="\n",
    )


def unmark(case: str) -> tuple[str, set[int]]:
    """Return a case without its ⟦ and ⟧, and the offsets of the characters that stood between them."""
    text = ""
    offsets = set()
    for index, piece in enumerate(re.split("[⟦⟧]", case)):
        if index % 2:
            offsets |= set(range(len(text), len(text) + len(piece)))
        text += piece
    return text, offsets


def search(folder: Path) -> None:
    settings = CorpusSettings()
    languages = Languages()
    files = [entry for entry in walk(folder.resolve(), "", settings) if isinstance(entry, Found)]
    read = [read_document(file, settings, languages) for file in files]
    documents = [document for document in read if isinstance(document, Document)]
    started = time.process_time()
    redactions = mask_secrets(documents).redactions
    seconds = time.process_time() - started
    megabytes = sum(len(document.text) for document in documents) / 1e6
    print(f"{folder}: {megabytes:.1f} MB at {megabytes / seconds:.1f} MB/s, {len(redactions)} masks")
    for redaction in redactions:
        print(f"  {redaction.path}:{redaction.line} {redaction.kind}")


if __name__ == "__main__":
    main()
