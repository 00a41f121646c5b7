"""Small repositories for tests of imports. In a file that is being edited, « and » enclose the suggestion."""

import re
from dataclasses import replace
from functools import cache

import tiny
from scripted import believing
from serving import service_for

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.document import Document
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import scan
from repotune.core.imports.missing import missing_imports
from repotune.core.imports.repository import RepositoryView
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.context.index import RepoIndex

tokenizer = cache(tiny.new_tokenizer)


def index_of(files):
    documents = [Document(path, Languages().of(path), text) for path, text in files.items()]
    return RepoIndex.of(documents, tokenizer())


def service_over(root, line):
    """Return a service that has the index of a folder, and whose model believes in `line`."""
    completer = believing(line)
    completer.builder.codebase = Codebase(scan([root], CorpusSettings()).documents)
    service = service_for(completer)
    service.switch_to(replace(service.model, sources=(str(root),)))
    return service


def accept(index, path, marked, buffers=()):
    """Return the file's text once the suggestion and its imports are in it."""
    prefix, suggestion, suffix = re.split("[«»]", marked)
    repository = RepositoryView(index, tokenizer(), lambda name: buffers)
    lines = [*prefix.splitlines(keepends=True), ""]
    for insertion in reversed(missing_imports(path, prefix, suggestion, suffix, repository)):
        line = lines[insertion.line]
        lines[insertion.line] = line[: insertion.column] + insertion.text + line[insertion.column :]
    return "".join(lines) + suggestion + suffix


def check(index, path, marked):
    """Check that accepting adds exactly the texts that ⟦ and ⟧ enclose."""
    assert accept(index, path, re.sub("(?s)⟦.*?⟧", "", marked)) == re.sub("[«»⟦⟧]", "", marked)
