"""Does an import that was taken out of a file come back when a line that needs it is accepted?

python benchmarks/imports.py REPOSITORY... [--cases 400] [--show]
"""

import argparse
import re
import time
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np
from common import BASE

from repotune.core.config.sections import CorpusSettings
from repotune.core.imports.missing import MAX_FILE_CHARACTERS, Insertion, dialect_of, missing_imports
from repotune.core.imports.parsing import LANGUAGES, ParsedFile, parse
from repotune.core.imports.repository import RepositoryView
from repotune.core.imports.syntax import Import, ImportSyntax
from repotune.core.imports.uses import occurrences
from repotune.core.model.folders import locate_tokenizer
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.serve.tree_index import TreeIndex

LIST_TYPES = ("import_from_statement", "import_statement", "named_imports", "import_spec_list", "use_list")
LINES_A_CASE = 5  # of files that lack no import


def imports_of(path: str, text: str, syntax: ImportSyntax) -> set[Import]:
    file = parse(path, text)
    return set(syntax.imports(file, file.root))


def cuts_for(file: ParsedFile, name: str, syntax: ImportSyntax) -> Iterator[tuple[int, int]]:
    """Yield the ranges whose removal may take one import out: its statement, or its item in a list."""
    for lineage in occurrences(file, name):
        if len(lineage) < 2 or lineage[1].type not in syntax.statement_types:
            continue
        yield file.line_start(lineage[1].start_byte), file.line_end(lineage[1].end_byte) + 1
        for parent, item in pairwise(lineage[1:]):
            if parent.type == "import_spec_list":
                yield file.line_start(item.start_byte), file.line_end(item.end_byte) + 1
            elif parent.type in LIST_TYPES and item.next_named_sibling:
                yield item.start_byte, item.next_named_sibling.start_byte
            elif parent.type in LIST_TYPES and item.prev_named_sibling:
                yield item.prev_named_sibling.end_byte, item.end_byte


def without(file: ParsedFile, removed: Import, syntax: ImportSyntax) -> str | None:
    others = set(syntax.imports(file, file.root)) - {removed}
    for start, end in cuts_for(file, removed.name, syntax):
        text = (file.data[:start] + file.data[end:]).decode()
        if imports_of(file.path, text, syntax) == others:
            return text
    return None


def use_of(file: ParsedFile, name: str, syntax: ImportSyntax, random: Random) -> int | None:
    """Return the offset, in characters, of one place outside the imports where the code has the name."""
    starts = []
    for lineage in occurrences(file, name):
        start = lineage[-1].start_byte
        is_import = any(node.type in syntax.statement_types for node in lineage)
        is_member = file.data[:start].endswith((b".", b"::"))
        is_qualifier = "go" not in syntax.languages or file.data.startswith(b".", lineage[-1].end_byte)
        is_use = lineage[-1].type in syntax.name_types and not syntax.labels.hold(lineage)
        if is_use and is_qualifier and not is_import and not is_member:
            starts.append(start)
    return len(file.data[: random.choice(starts)].decode()) if starts else None


def inserted(text: str, insertions: list[Insertion]) -> str:
    lines = text.split("\n")
    for insertion in reversed(insertions):
        line = lines[insertion.line]
        lines[insertion.line] = line[: insertion.column] + insertion.text + line[insertion.column :]
    return "\n".join(lines)


def ask(
    path: str, text: str, start: int, repository: RepositoryView, unfinished: bool
) -> tuple[list[Insertion], float]:
    """Accept the rest of a line. If the code is `unfinished`, the file ends there, with all its brackets open."""
    end = text.find("\n", start) % (len(text) + 1)
    suffix = "\n" if unfinished else text[end:]
    started = time.process_time()
    insertions = missing_imports(path, text[:start], text[start:end], suffix, repository)
    return insertions, 1000 * (time.process_time() - started)


def percentiles(milliseconds: list[float]) -> str:
    return "{:.1f} ms, 95th percentile {:.1f} ms".format(*np.percentile(milliseconds, [50, 95]))


def score_removals(files: list[ParsedFile], repository: RepositoryView, arguments: argparse.Namespace) -> None:
    random = Random(0)
    syntax = dialect_of(files[0].path).SYNTAX
    cases = [(file, found) for file in files for found in syntax.imports(file, file.root)]
    outcomes: Counter[str] = Counter()
    milliseconds = []
    for file, removed in random.sample(cases, len(cases)):
        text = without(file, removed, syntax)
        start = use_of(parse(file.path, text), removed.name, syntax, random) if text else None
        if start is None:
            continue
        insertions, spent = ask(file.path, text, start, repository, arguments.unfinished)
        milliseconds.append(spent)
        mended = inserted(text, insertions)
        added = imports_of(file.path, mended, syntax) - imports_of(file.path, text, syntax)
        is_same = [(found.name, found.module, found.member) for found in added] == [
            (removed.name, removed.module, removed.member)
        ]
        outcome = "same" if is_same else "different" if insertions else "none"
        outcomes[outcome] += 1
        outcomes["same text"] += mended.split() == file.data.decode().split()
        if arguments.show and outcome != "same":
            print(f"  {outcome}: {file.path}: {removed} {added or insertions or ''}")
        if len(milliseconds) == arguments.cases:
            break
    shares = ", ".join(f"{outcomes[key] / len(milliseconds):.1%} {key}" for key in ("same", "different", "none"))
    print(f"  {len(milliseconds)} imports taken out: {shares}; median {percentiles(milliseconds)}")
    print(f"  {outcomes['same text'] / max(1, outcomes['same']):.0%} of the same ones are as and where they were")


def score_whole_files(files: list[ParsedFile], repository: RepositoryView, arguments: argparse.Namespace) -> None:
    """Ask twice in each line, since the first request in a file parses all of it, and the next only the change."""
    random = Random(0)
    lines = [(file, line.end() - 1) for file in files for line in re.finditer(r"(?m)^[ \t]*\S", file.data.decode())]
    chosen = random.sample(lines, min(len(lines), LINES_A_CASE * arguments.cases))
    first_milliseconds = []
    next_milliseconds = []
    num_added = 0
    for file, start in chosen:
        text = file.data.decode()
        end = text.find("\n", start) % (len(text) + 1)
        _, spent = ask(file.path, f"{text[:end]} {text[end:]}", start, repository, arguments.unfinished)
        first_milliseconds.append(spent)
        insertions, spent = ask(file.path, text, start, repository, arguments.unfinished)
        next_milliseconds.append(spent)
        num_added += bool(insertions)
        if arguments.show and insertions:
            print(f"  needless: {file.path}: {text[start:end]!r} {insertions}")
    print(f"  {len(chosen)} lines that lack no import: {num_added} got one")
    print(f"  after a jump, median {percentiles(first_milliseconds)}; at the next key {percentiles(next_milliseconds)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", type=Path, nargs="+")
    parser.add_argument("--cases", type=int, default=400)
    parser.add_argument("--unfinished", action="store_true", help="cut each file off after the accepted line")
    parser.add_argument("--show", action="store_true", help="print each case that went wrong")
    arguments = parser.parse_args()
    tokenizer = Tokenizer.load(locate_tokenizer(BASE))
    for root in arguments.repositories:
        tree = TreeIndex([root.resolve()], CorpusSettings(), tokenizer)
        tree.open()
        paths = sorted(path for path in tree.index.paths if dialect_of(path))
        [(dialect, _)] = Counter(map(dialect_of, paths)).most_common(1)
        texts = {path: (root / path).read_text(errors="replace") for path in paths if dialect_of(path) is dialect}
        files = [parse(path, text) for path, text in texts.items() if len(text) <= MAX_FILE_CHARACTERS]
        print(f"{root.name}: {len(files)} files of {LANGUAGES.of(files[0].path)}")
        score_removals(files, RepositoryView(tree.index, tokenizer), arguments)
        score_whole_files(files, RepositoryView(tree.index, tokenizer), arguments)


if __name__ == "__main__":
    main()
