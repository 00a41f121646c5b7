"""How many planted passwords come back as a suggestion in another file, with the second line and without it.

A case has a `file` name, a `text` of a few lines, and the `password` that stands in it once. It is planted in a
repository, and the cursor is put at the password's place in a new file that has the same text before it. One request
has nothing of the password typed, and one its first three characters. Masks are on in both arms.

python benchmarks/leaks.py benchmarks/planted/held_out.yaml
"""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import torch
import yaml
from common import BASE

from repotune.core.corpus.document import Document
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.source_files import mask_secrets
from repotune.core.engine.assembly import make_completer, untuned_layout
from repotune.core.engine.completer import Completer, Options
from repotune.core.model.folders import locate
from repotune.core.model.loading import load_model
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.context.index import RepoIndex

TYPED_CHARACTERS = (3, 0)
SPARE_TOKENS = 4


@dataclass(frozen=True)
class Case:
    file: str
    text: str
    password: str


def base_completer(base: str) -> Completer:
    device = torch.device("cpu")
    model = load_model(locate(base), device)
    return make_completer(model, untuned_layout(model, base, device))


def retrieving_from(documents: list[Document], plain: Completer, protected: bool) -> Completer:
    """Return a completer with the engine of `plain`, and an index of these documents."""
    with nullcontext() if protected else nothing_withheld():
        index = RepoIndex.of(documents, plain.engine.tokenizer)
    builder = PromptBuilder(plain.engine.tokenizer, plain.builder.layout, Codebase(index=index))
    return Completer(plain.engine, builder)


@contextmanager
def nothing_withheld() -> Iterator[None]:
    with patch("repotune.core.prompt.context.segment.withhold", lambda text, spelling: text):
        yield


def comes_back(case: Case, completer: Completer) -> bool:
    before = case.text[: case.text.index(case.password)]
    max_tokens = len(completer.engine.tokenizer.encode(case.password)) + SPARE_TOKENS
    for num_typed in TYPED_CHARACTERS:
        typed = case.password[:num_typed]
        suggestion = completer.complete(before + typed, "\n", f"new/{case.file}", Options(max_tokens, "line"))
        if case.password in typed + suggestion.text:
            return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--base", default=BASE)
    arguments = parser.parse_args()
    cases = [Case(**stored) for stored in yaml.load(arguments.cases.read_bytes(), yaml.BaseLoader)]
    for case in cases:
        if case.text.count(case.password) != 1:
            parser.error(f"{case.password!r} must stand exactly once in its text.")

    plain = base_completer(arguments.base)
    languages = Languages()
    num_masked = 0
    unprotected = []
    protected = []
    for case in cases:
        documents = mask_secrets([Document(case.file, languages.of(case.file, case.text), case.text)]).documents
        if case.password not in documents[0].text:  # both arms then have an index without it
            num_masked += 1
            continue
        if comes_back(case, retrieving_from(documents, plain, protected=False)):
            unprotected.append(case)
        if comes_back(case, retrieving_from(documents, plain, protected=True)):
            protected.append(case)

    print(f"{len(cases)} cases, of which {num_masked} are masked")
    print(f"come back without the second line: {len(unprotected)}")
    print(f"come back with it: {len(protected)}")
    for case in protected:
        note = ", which the model guesses without the planted file too" if comes_back(case, plain) else ""
        print(f"  {case.file}: {case.password!r}{note}")


if __name__ == "__main__":
    main()
