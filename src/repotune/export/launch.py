"""How to run an exported file: llama-server's command line and Ollama's Modelfile, in the order it was trained in."""

import json
from collections import defaultdict
from pathlib import Path

from repotune.core.config.sections import ServeSettings
from repotune.core.prompt.builder import FILE_NAME, REPOSITORY_NAME, PromptBuilder
from repotune.core.prompt.families import stop_ids
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.shell import command_line

_PORT = ServeSettings().port
_SHORTEST_REUSED_TOKENS = 64
_RING_TOKENS = 1024  # about three of the chunks that llama.vim sends
_MOST_ANSWER_TOKENS = 256  # for a request that names no limit

OLLAMA_CONTEXT_TOKENS = 8192
"""The least `num_ctx` that is given out. Continue keeps 4,096 of it for the answer, and prunes its prompt to the rest.

Ollama itself lowers it to what the model was trained for.
"""


def stops_at_line_end(layout: Layout, stands_in_for: Layout | None = None) -> bool:
    """Return whether other programs must end the model's answers at the end of the line.

    A base that was taught its markers for minutes writes on past its answer. So does a base without markers, where it
    `stands_in_for` a model that completes code.
    """
    layout = layout.filling()
    if layout.family is None:
        return stands_in_for is not None and stands_in_for.filling().family is not None
    return layout.format.whole_lead


def llama_server_command(file: Path, layout: Layout, stands_in_for: Layout | None = None) -> str:
    layout = layout.filling()
    # llama-server gives the prefix 3/4 of a batch and the suffix 1/4. Snippets get what is left of the context.
    batch = _round_up(max(layout.prefix_tokens * 4 // 3, (layout.suffix_tokens + 32) * 4))
    batch = min(batch, layout.limit * 3 // 4)
    chunk_tokens = max(_RING_TOKENS, layout.retrieved_tokens)
    context = min(layout.limit, _round_up(batch + chunk_tokens + 2 * _MOST_ANSWER_TOKENS))
    answer = min(_MOST_ANSWER_TOKENS, (context - batch) // 4)
    command = ["llama-server", "-m", str(file), "--port", str(_PORT), "-c", str(context), "-b", str(batch)]
    # It keeps twice this much free of chunks. Without a limit, they fill the context and the request is refused.
    command += ["-n", str(answer)]
    # llama-server cuts a long prefix at its start, so each key shifts it. This lets the shifted tokens stay cached.
    command += ["--cache-reuse", str(_SHORTEST_REUSED_TOKENS)]
    if stops_at_line_end(layout, stands_in_for):
        command += ["--reverse-prompt", r"\n"]  # a default stop; llama-server reads the escape
    if layout.format.order == "suffix_first":
        command.append("--spm-infill")
    return command_line(*command)


def modelfile(file: Path, builder: PromptBuilder, stands_in_for: Layout | None = None) -> str:
    tokenizer = builder.tokenizer
    parameters = {
        "temperature": 0,
        "repeat_penalty": 1,
        "num_ctx": OLLAMA_CONTEXT_TOKENS,
        "num_predict": _MOST_ANSWER_TOKENS,
    }
    lines = [f"FROM ./{file.name}", f'TEMPLATE """{_template(builder)}"""']
    lines += [f"PARAMETER {name} {value}" for name, value in parameters.items()]
    for token in sorted(stop_ids(tokenizer)):
        lines.append(f"PARAMETER stop {json.dumps(tokenizer.spelling(token), ensure_ascii=False)}")
    if stops_at_line_end(builder.layout, stands_in_for):
        lines.append('PARAMETER stop """\n"""')  # a Modelfile has no escapes
    return "\n".join(lines) + "\n"


def _template(builder: PromptBuilder) -> str:
    markers = builder.markers
    if markers is None:
        return "{{ .Prompt }}"

    def spelled(token: int | None, following: str = "") -> str:
        return "" if token is None else f"{builder.tokenizer.spelling(token)}{following}"

    opening = spelled(markers.repository, REPOSITORY_NAME) + spelled(markers.file, f"{FILE_NAME}\n")
    prefix = spelled(markers.prefix, '{{ template "code" .Prompt }}')
    suffix = spelled(markers.suffix, '{{ template "code" .Suffix }}')
    sides = prefix + suffix if builder.layout.format.order == "prefix_first" else suffix + prefix
    filling = opening + sides + spelled(markers.middle)
    code_template = _code_template(builder.tokenizer, {*builder.tokenizer.control_ids, *markers.opening})
    # A prompt without a suffix is left as it is, since a client may have laid it out with markers itself.
    return code_template + "{{ if .Suffix }}" + filling + "{{ else }}{{ .Prompt }}{{ end }}"


def _code_template(tokenizer: Tokenizer, control_ids: set[int]) -> str:
    """Return a Go template that writes a text with a space after the first character of each control token's spelling.

    Ollama turns every such spelling in a prompt into the token. Its templates can neither replace text nor add
    numbers, so this one walks the bytes, and puts the space in one step after it has found a spelling.
    """
    by_length = defaultdict(list)
    first_bytes = set()
    for token in sorted(control_ids):
        spelling = tokenizer.spelling(token) or ""
        if len(spelling) > 1 and spelling[0].isascii():
            by_length[len(spelling)].append(json.dumps(spelling, ensure_ascii=False))
            first_bytes.add(ord(spelling[0]))
    could_start = f"eq (index $ $at) {' '.join(map(str, sorted(first_bytes)))}"
    matches = [f'(eq (printf "%.{length}s" (slice $ $at)) {" ".join(known)})' for length, known in by_length.items()]
    return (
        '{{ define "code" }}{{ $from := 0 }}{{ $found := false }}{{ range $at := len $ }}'
        "{{ if $found }}{{ slice $ $from $at }} {{ $from = $at }}{{ $found = false }}{{ end }}"
        "{{ if " + could_start + " }}{{ $found = or " + " ".join(matches) + " }}{{ end }}"
        "{{ end }}{{ slice $ $from }}{{ end }}"
    )


def _round_up(tokens: int) -> int:
    return -(-tokens // 256) * 256
