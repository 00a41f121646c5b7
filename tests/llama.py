"""The real llama-server, and a check that it sees a hole as we do."""

import shlex
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import tiny

from repotune.core.corpus.document import line_start
from repotune.core.engine.generation import Request
from repotune.core.prompt.window import Window

GREEDY = {"temperature": 0, "samplers": ["temperature"], "n_predict": 12, "return_tokens": True, "cache_prompt": False}


@contextmanager
def llama_server(command):
    """Run the command that repotune prints on a free port, and yield a client for it."""
    port = tiny.free_port()
    arguments = [str(port) if word == "8012" else word for word in shlex.split(command)]
    process = subprocess.Popen([*arguments, "--host", "127.0.0.1", "-t", "1"], stderr=subprocess.DEVNULL)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client:
            for _ in range(600):
                assert process.poll() is None, "llama-server could not load the file"
                with suppress(httpx.TransportError):
                    if client.get("/health").status_code == 200:
                        break
                time.sleep(0.1)
            yield client
    finally:
        process.kill()
        process.wait()


def infill(client, builder, hole, snippets=(), **options):
    """Check that the server builds the same prompt as we do. Return our prompt and the server's reply."""
    prompt = builder.prompt(hole, 12, Window(0, snippets), heal=False)
    line = line_start(hole.text, hole.start)
    request = {"input_prefix": hole.text[:line], "prompt": hole.text[line : hole.start], "input_suffix": hole.suffix}
    request["input_extra"] = [{"filename": snippet.path, "text": snippet.text} for snippet in reversed(snippets)]
    reply = client.post("/infill", json=request | GREEDY | options).json()
    assert reply["tokens_evaluated"] == len(prompt.ids)
    assert reply["prompt"] == builder.tokenizer.decode(prompt.ids)
    return prompt, reply


def check_infill(client, engine, builder, hole, snippets=()):
    prompt, reply = infill(client, builder, hole, snippets)
    ours = engine.generate(Request(prompt, 12))
    assert reply["tokens"][: len(ours.tokens)] == ours.tokens
    assert len(reply["tokens"]) == ours.usage.written_tokens
    return ours
