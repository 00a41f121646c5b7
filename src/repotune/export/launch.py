"""How to run an exported file: llama-server's command line and Ollama's Modelfile, in the order it was trained in."""

import json
import shlex
from pathlib import Path

from repotune.core.config.sections import ServeSettings
from repotune.core.prompt.builder import FILE_NAME, REPOSITORY_NAME, PromptBuilder
from repotune.core.prompt.families import stop_ids
from repotune.core.prompt.layout import Layout

_PORT = ServeSettings().port
_MOST_TOKENS = 256  # of an answer whose request names no limit


def llama_server_command(file: Path, layout: Layout) -> str:
    # llama-server gives the prefix 3/4 of a batch and the suffix 1/4. Snippets get what is left of the context.
    batch = _round_up(max(layout.prefix_tokens * 4 // 3, (layout.suffix_tokens + 32) * 4))
    batch = min(batch, layout.limit * 3 // 4)
    context = min(layout.limit, _round_up(batch + layout.retrieved_tokens + 512))
    command = ["llama-server", "-m", str(file), "--port", str(_PORT), "-c", str(context), "-b", str(batch)]
    command += ["--reverse-prompt", r"\n"] * layout.exports_one_line  # a default stop; llama-server reads the escape
    return shlex.join(command + ["--spm-infill"] * (layout.order == "suffix_first"))


def modelfile(file: Path, builder: PromptBuilder) -> str:
    tokenizer, markers, layout = builder.tokenizer, builder.markers, builder.layout
    template = "{{ .Prompt }}"
    if markers:

        def spelled(token: int | None, then: str = "") -> str:
            return "" if token is None else f"{tokenizer.spelling(token)}{then}"

        sides = [spelled(markers.prefix, "{{ .Prompt }}"), spelled(markers.suffix, "{{ .Suffix }}")]
        body = "".join(sides if layout.order == "prefix_first" else sides[::-1]) + spelled(markers.middle)
        opening = spelled(markers.repository, REPOSITORY_NAME) + spelled(markers.file, f"{FILE_NAME}\n")
        template = f"{{{{ if .Suffix }}}}{opening}{body}{{{{ else }}}}{template}{{{{ end }}}}"
    spellings = (tokenizer.spelling(token) for token in sorted(stop_ids(tokenizer)))
    stops = [f"PARAMETER stop {json.dumps(spelling, ensure_ascii=False)}" for spelling in spellings]
    stops += ['PARAMETER stop """\n"""'] * layout.exports_one_line  # a Modelfile has no escapes
    values = {"temperature": 0, "repeat_penalty": 1, "num_ctx": min(layout.limit, 4096), "num_predict": _MOST_TOKENS}
    settings = [f"PARAMETER {name} {value}" for name, value in values.items()]
    return "\n".join([f"FROM ./{file.name}", f'TEMPLATE """{template}"""', *settings, *stops, ""])


def _round_up(tokens: int) -> int:
    return -(-tokens // 256) * 256
