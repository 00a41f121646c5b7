"""Some editors change a suggestion, or the rest of its line, on accepting it. These are sent what survives that."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from repotune.core.corpus.text import normalize
from repotune.core.engine.completer import Completion
from repotune.core.engine.meeting import Surroundings
from repotune.core.engine.nesting import indent_of, outer_frame, own_frame, unmatched
from repotune.serve.service import JobSpec

CONTINUE_IN_VSCODE = "repotune-qwen-coder"
CONTINUE_IN_JETBRAINS = "repotune-qwen-coder-jetbrains"
"""The model names that `setup` prints. Nothing else in Continue's requests tells its two editors apart."""

_CONTINUE_STOP = "#- coding: utf-8"  # Continue sends this with every request for a suggestion
_CONTINUE_LETTERS = "a-zA-Z0-9_\xad\xc0-\xd6\xd8-\xf6\xf8-\u02c6\u02c8-\u02d7\u02de-\u02ff\u1e00-\u1eff"
_CONTINUE_WORD = re.compile(rf"[{_CONTINUE_LETTERS}]+|\S")
_MAX_REPEATED_CHARACTERS = 19  # Continue ends a suggestion at a longer repeat of the text after the cursor
_OPEN_TYPE_ARGUMENTS = re.compile(r"\b[A-Z]\w*<[^<>;(){}]*$")


def for_continue(spec: JobSpec, model_name: str, stops: Sequence[str]) -> JobSpec:
    """Return the job with its answer made safe for Continue, if that is who asks."""
    is_in_vscode = model_name == CONTINUE_IN_VSCODE
    may_be_in_vscode = _CONTINUE_STOP in stops and model_name != CONTINUE_IN_JETBRAINS
    if not is_in_vscode and not may_be_in_vscode:
        return spec
    return _adapted(spec, lambda text, around: past_word_diff(text, around.after, may_repeat=is_in_vscode))


def past_word_diff(text: str, after: str, may_repeat: bool) -> str:
    """Return what to send so that Continue in VS Code inserts `text`, or else a start of it.

    It compares a suggestion with the rest of the line by words. One that holds all of that rest replaces it, and one
    that holds its start is cut there. In JetBrains it only inserts, so there the rest must not be repeated.
    """
    words_after = _CONTINUE_WORD.findall(after)
    words = list(_CONTINUE_WORD.finditer(text))
    shared = next((word for word in words if [word[0]] == words_after[:1]), None)
    if shared is None or shared is words[0]:
        return text
    from_there = _CONTINUE_WORD.findall(text[shared.start() :] + after)
    is_found_whole = from_there[: len(words_after)] == words_after
    if may_repeat and is_found_whole and len(after.strip()) <= _MAX_REPEATED_CHARACTERS:
        return text + after
    return _before_unclosed(text[: shared.start()])


def for_tabby(spec: JobSpec) -> JobSpec:
    return _adapted(spec, past_dropped_signs)


def past_dropped_signs(text: str, around: Surroundings) -> str:
    """Return the suggestion, or a start of it, or nothing, so that it leaves no bracket or quote open.

    If only signs follow the cursor, Tabby's agent does not send them, and replaces them with the suggestion.
    """
    if around.after.strip():
        return text
    if "\n" not in text and not text.endswith("{") and not own_frame(around.later, indent_of(around.before)).closers:
        text = _before_unclosed(text, around.before)
    indent = indent_of(around.before + text)
    outer = outer_frame(around.earlier, around.later, indent)
    # The signs may close a call that starts above, if this is its last line. A block's brace has a line of its own.
    is_last_line = indent_of(around.below) < indent
    opened = outer.openers.rpartition("{")[2] + around.before if is_last_line else around.before
    closers = outer.closers if outer.openers else own_frame(around.later, indent).closers
    left = unmatched(f"{opened}{text}\n{closers}")
    in_docstring = around.before.count('"""') == 1
    left_open = left.openers if in_docstring else left.openers + left.quotes
    if any(offset < len(opened) for offset in left_open):
        return ""
    if _OPEN_TYPE_ARGUMENTS.search(around.before) and _OPEN_TYPE_ARGUMENTS.search(around.before + text):
        return ""
    return text


def _before_unclosed(text: str, before: str = "") -> str:
    """Return the text up to the first bracket or quote that it opens and does not close."""
    left = unmatched(before + text)
    offsets = [offset - len(before) for offset in left.openers + left.quotes if offset >= len(before)]
    return text[: min(offsets, default=len(text))].rstrip()


def _adapted(spec: JobSpec, adapt: Callable[[str, Surroundings], str]) -> JobSpec:
    if spec.cursor is None:
        return spec
    prefix = normalize(spec.cursor.prefix)
    around = Surroundings.of(prefix + normalize(spec.cursor.suffix), len(prefix), len(prefix))

    def adapted(completion: Completion) -> Completion:
        return replace(completion, text=adapt(completion.text, around))

    return spec.mapped(adapted)
