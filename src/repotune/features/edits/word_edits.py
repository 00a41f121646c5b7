"""The next edit for our own plugins: only the words that change, so that they can be drawn in place."""

import re
from itertools import accumulate, groupby

from lsprotocol import types
from rapidfuzz.distance import Levenshtein

from repotune.errors import RepotuneError
from repotune.features.edits.documents import OpenDocuments
from repotune.features.edits.inline_edits import within_lines
from repotune.serve.protocols.lsp_params import AtPosition
from repotune.serve.protocols.lsp_positions import offset_of, position_of

_WORD = re.compile(r"\w+|\r\n|[ \t]+|.", re.DOTALL)


def add_word_edits(documents: OpenDocuments) -> None:
    server = documents.server

    async def next_edit(params: AtPosition) -> list[types.TextEdit]:
        try:
            hunk = await documents.next_edit(params.uri, params.lsp_position, anywhere=True)
        except RepotuneError:  # the status item says why
            return []
        if hunk is None:
            return []
        source = documents.texts[params.uri]
        return word_edits(source, *within_lines(source, hunk, server.encoding), server.encoding)

    server.add_method("repotune/nextEdit", AtPosition, next_edit)


def word_edits(source: str, span: types.Range, text: str, encoding: str) -> list[types.TextEdit]:
    """Return the edits that make `span` read `text`, in order. None of them touches another."""
    start = offset_of(source, span.start, encoding)
    old_words = _WORD.findall(source[start : offset_of(source, span.end, encoding)])
    new_words = _WORD.findall(text)
    offsets = list(accumulate(map(len, old_words), initial=start))
    edits = []
    for is_equal, run in groupby(Levenshtein.opcodes(old_words, new_words), lambda step: step.tag == "equal"):
        if not is_equal:
            steps = list(run)
            first = position_of(source, offsets[steps[0].src_start], encoding)
            last = position_of(source, offsets[steps[-1].src_end], encoding)
            new_text = "".join(new_words[steps[0].dest_start : steps[-1].dest_end])
            edits.append(types.TextEdit(types.Range(first, last), new_text))
    return edits
