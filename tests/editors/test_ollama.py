"""This test runs the real Ollama, with the Modelfile that `fit` wrote."""

import os
import re
import subprocess
from contextlib import suppress

import httpx
import tiny
from serving import wait_until

import repotune
from repotune.core.corpus.document import Hole
from repotune.core.prompt.builder import PromptBuilder


def test_it_fills_in_with_our_prompt_and_ends_by_itself(fitted, program, home):
    address = f"127.0.0.1:{tiny.free_port()}"
    environment = os.environ | {"OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
    lines = tiny.source(70, 1).split("\n")
    holes = [("\n".join(lines[:end])[:-3], "\n" + "\n".join(lines[end:])) for end in range(1, 5)]

    def is_up():
        with suppress(httpx.TransportError):
            return client.get("/").is_success

    with (
        subprocess.Popen([program("ollama"), "serve"], env=environment, stderr=subprocess.DEVNULL) as server,
        httpx.Client(base_url=f"http://{address}", timeout=120, trust_env=False) as client,
    ):
        try:
            wait_until(is_up)
            subprocess.run(["ollama", "create", "app", "-f", fitted.folder / "Modelfile"], env=environment, check=True)
            asked = {"model": "app", "stream": False, "options": {"num_thread": 1}}
            bodies = (asked | {"prompt": prefix, "suffix": suffix} for prefix, suffix in holes)
            replies = [client.post("/api/generate", json=body).raise_for_status().json() for body in bodies]
            spelled = {"prompt": "x = '<|fim_middle|>é<|endoftext|>' <| ", "suffix": "\ny = '<<|fim_prefix|>'"}
            with_markers = client.post("/api/generate", json=asked | spelled).raise_for_status().json()
            shown = client.post("/api/show", json={"model": "app"}).json()
        finally:
            server.terminate()
    ours = repotune.load(fitted.folder).completer.builder
    builder = PromptBuilder(ours.tokenizer, ours.layout.as_in_llama_server())
    prefix, suffix = holes[-1]
    expected = builder.tokenizer.decode(builder.prompt(Hole.at_cursor(prefix, suffix), 12, heal=False).ids)
    assert builder.tokenizer.decode(replies[-1]["context"]).startswith(expected[: expected.index("\n", 60)])
    assert all(reply["done_reason"] == "stop" and "\n" not in reply["response"] for reply in replies)
    assert any(reply["response"] for reply in replies)

    def control_ids_in(reply):
        return [token for token in reply["context"] if token in ours.tokenizer.control_ids]

    assert control_ids_in(with_markers) == control_ids_in(replies[-1]) != []
    assert "x = '< |fim_middle|>é< |endoftext|>' <| " in ours.tokenizer.decode(with_markers["context"])
    assert re.search(r"num_ctx +8192", shown["parameters"]) and "insert" in shown["capabilities"]
