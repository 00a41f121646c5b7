"""Input far past each kind of limit is refused in clear words, by a process that has little memory and CPU time.

Run as a program, this module forks once for each case, and leaves the outcomes in the folder that it is given.
"""

import gzip
import io
import json
import multiprocessing
import os
import resource
import shutil
import signal
import sys
import threading
from functools import partial
from itertools import repeat
from pathlib import Path

import forks
import psutil
import pytest
from scripted import believing
from serving import editor_server, running, service_for

from repotune.core.config.sections import CorpusSettings
from repotune.core.config.yaml_files import read_yaml
from repotune.core.corpus.cursor import read_cursor
from repotune.core.corpus.records import read_records
from repotune.core.corpus.scan import scan
from repotune.core.model.folders import read_hf_config, stored_shapes
from repotune.core.model.tensors import read_checkpoint
from repotune.core.prompt.chat_records import messages_of
from repotune.core.storage import Format
from repotune.errors import RepotuneError
from repotune.serve.keys import read_keys
from repotune.serve.protocols import lsp_input

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts mapped memory against the cap")

SPARE_BYTES = 256 << 20  # above what the process holds once its imports are done
CPU_SECONDS = 5
HUGE_BYTES = 1 << 30
MEBIBYTE = 1 << 20
CURSOR = {"input_prefix": "a", "input_suffix": ""}
EMPTY_HOLE = "<|fim_prefix|><|fim_suffix|><|fim_middle|>"


def huge(file, opening=b"x = 1"):
    """Return a file of four times the spare memory. It is sparse, so it takes no room on the disk."""
    with file.open("wb") as handle:
        handle.write(opening)
        handle.truncate(HUGE_BYTES)
    return file


def written(file, text):
    file.write_text(text)
    return file


def gzip_bomb(file):
    file.write_bytes(gzip.compress(b" " * MEBIBYTE) * (HUGE_BYTES // MEBIBYTE))
    return file


def scan_beside(file):
    scan([file.parent], CorpusSettings())


def read_stored(file):
    Format("record").read(file)


def read_rows(file):
    for record in read_records(file):
        messages_of(record)


def post(route, **request):
    with running(service_for(believing("a"))) as client:
        reply = client.post(route, **request)
    return f"{reply.status_code} {reply.text}"


def ask_editor_server(folder, num_mebibytes):
    """Open a long document, ask for a suggestion in it, and return the server's reason for its answer."""
    uri = (folder / "a.py").as_uri()
    document = {"text": "TEXT", "uri": uri, "languageId": "python", "version": 1}
    place = {"textDocument": {"uri": uri}, "position": {"line": 0, "character": 1}}
    messages = [
        {"id": 1, "method": "initialize", "params": {"capabilities": {}, "rootUri": folder.as_uri()}},
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
        {"id": 2, "method": "textDocument/inlineCompletion", "params": place | {"context": {"triggerKind": 1}}},
    ]
    reading_end, writing_end = os.pipe()

    def send():
        with os.fdopen(writing_end, "wb") as pipe:
            for message in messages:
                before, has_text, after = json.dumps({"jsonrpc": "2.0", **message}).encode().partition(b"TEXT")
                text = [b"x" * MEBIBYTE] * num_mebibytes if has_text else []
                parts = [before, *text, after]
                pipe.writelines([b"Content-Length: %d\r\n\r\n" % sum(map(len, parts)), *parts])

    threading.Thread(target=send, daemon=True).start()
    server = editor_server(service_for(believing("a")))
    server.start_io(os.fdopen(reading_end, "rb"), io.BytesIO())
    return server.last_outcome


def long_csv_row(file):
    """The file is not sparse, since NUL bytes would be refused for another reason."""
    with file.open("wb") as handle:
        handle.writelines([b"prefix,middle,suffix\n", *[b"x" * MEBIBYTE] * 128])
    return file


def alias_bomb():
    levels = [f"l{level + 1}: &l{level + 1} [{f'*l{level}, ' * 10}]\n" for level in range(12)]
    return "l0: &l0 x\n" + "".join(levels)


def huge_header(folder):
    return huge(folder / "model.safetensors", (HUGE_BYTES - 8).to_bytes(8, "little") + b"{")


def spin(_):
    resource.setrlimit(resource.RLIMIT_CPU, (1, CPU_SECONDS))  # the least that can be set, since it is all spent
    while True:
        pass


# Each case has a function of an empty folder, and what its answer must say.
CASES = {
    "body": (lambda _: post("/infill", content=repeat(b" " * MEBIBYTE, 512)), "413 ", "over 2,000,000 bytes"),
    "list of files": (
        lambda _: post("/infill", json=CURSOR | {"input_extra": [{"text": ""}] * 100_000}),
        "`input_extra`",
        "at most 1024",
    ),
    "list of bad items": (lambda _: post("/infill", json=CURSOR | {"stop": [0] * 600_000}), "400 ", "`stop"),
    "list of versions": (
        lambda _: post("/edit", json=CURSOR | {"earlier": [""] * 400_000}),
        "`earlier`",
        "at most 16",
    ),
    "files in a prompt": (
        lambda _: post("/completion", json={"prompt": "<|file_sep|>" * 150_000 + EMPTY_HOLE}),
        "more than 1,024 files",
    ),
    "depth of a body": (lambda _: post("/infill", content="[" * 900_000 + "]" * 900_000), "nests more than 64"),
    "LSP buffer": (partial(ask_editor_server, num_mebibytes=50), "over 5,000,000 characters"),
    "LSP message": (partial(ask_editor_server, num_mebibytes=512), "over 5,000,000 characters"),
    "config": (lambda folder: read_yaml(huge(folder / "a.yaml")), "a.yaml has over 1,000,000 bytes"),
    "depth of a config": (
        lambda folder: read_yaml(written(folder / "a.yaml", "a:\n" + "- " * 400_000)),
        "nested more than 32 deep",
    ),
    "aliases of a config": (lambda folder: read_yaml(written(folder / "a.yaml", alias_bomb())), "50,000 values"),
    "keys": (lambda folder: read_keys(huge(folder / "keys")), "keys is over 1,000,000 bytes"),
    "source file": (lambda folder: scan_beside(huge(folder / "a.py")), "1 skipped as too large"),
    "notebook": (lambda folder: scan_beside(huge(folder / "a.ipynb")), "1 skipped as too large"),
    "cursor's file": (lambda folder: read_cursor(f"{huge(folder / 'a.py')}:1:1"), "a.py has over 20,000,000 bytes"),
    "ignore file": (lambda folder: scan_beside(huge(folder / ".repotuneignore")), "ignore has over 1,000,000 bytes"),
    "lines of an ignore file": (
        lambda folder: scan_beside(written(folder / ".gitignore", "*\n" * 400_000)),
        "or 10,000 lines",
    ),
    "stored JSON": (lambda folder: read_stored(huge(folder / "a.json")), "a.json", "over 256 MiB"),
    "depth of stored JSON": (
        lambda folder: read_stored(written(folder / "a.json", "[" * 5_000_000)),
        "a.json is damaged (it is nested too deeply",
    ),
    "stored gzip": (lambda folder: read_stored(gzip_bomb(folder / "a.json.gz")), "a.json.gz", "which is its limit"),
    "JSONL row": (lambda folder: read_rows(huge(folder / "a.jsonl")), "line 1 is over 32,000,000 characters"),
    "gzipped row": (lambda folder: read_rows(gzip_bomb(folder / "a.jsonl.gz")), "over 32,000,000 characters"),
    "CSV row": (
        lambda folder: read_rows(long_csv_row(folder / "a.csv")),
        "32,000,000",
    ),
    "columns of a row": (
        lambda folder: read_rows(written(folder / "a.jsonl", json.dumps(dict.fromkeys(range(100_000))))),
        "over 1,000 columns",
    ),
    "messages of a row": (
        lambda folder: read_rows(written(folder / "a.jsonl", json.dumps({"messages": [{}] * 200_000}))),
        "over 2,000 messages",
    ),
    "model's config": (lambda folder: read_hf_config(huge(folder / "config.json").parent), "over 16 MiB"),
    "header of shapes": (lambda folder: stored_shapes(huge_header(folder).parent), "model.safetensors", "too large"),
    "header of weights": (lambda folder: read_checkpoint(huge_header(folder)), "model.safetensors", "too large"),
}
CONTROLS = {"memory": lambda folder: len(huge(folder / "a.py").read_bytes()), "time": spin}


def answer_under_caps(feed, folder, answer_file):
    max_bytes = psutil.Process().memory_info().data + SPARE_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, max_bytes))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        answer = str(feed(folder))
    except RepotuneError as error:
        answer = str(error)
    except Exception as error:
        answer = f"crashed with {type(error).__name__}"
    answer_file.write_text(answer)


def run_cases(root):
    feeds = {name: feed for name, (feed, *_) in CASES.items()} | CONTROLS
    post("/infill", json=CURSOR)  # what a first request imports is then imported once, and not in each case
    for number, (name, feed) in enumerate(feeds.items()):
        folder = root / str(number)
        folder.mkdir()
        process = multiprocessing.get_context("fork").Process(
            target=answer_under_caps, args=(feed, folder, root / name)
        )
        process.start()
        process.join()
        if process.exitcode:
            (root / name).write_text(f"ended with {process.exitcode}")
        shutil.rmtree(folder)


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    root = tmp_path_factory.mktemp("limits")
    done = forks.run("test_limits", root)
    assert done.returncode == 0, done.stderr
    return {file.name: file.read_text() for file in root.iterdir()}


def test_the_caps_bite(answers):
    assert answers["memory"] == "crashed with MemoryError"
    assert answers["time"] == f"ended with {-signal.SIGXCPU}"


@pytest.mark.parametrize("name", CASES)
def test_input_far_past_a_limit_is_refused_under_the_caps(answers, name):
    _, *phrases = CASES[name]
    for phrase in phrases:
        assert phrase in answers[name]


@pytest.mark.parametrize("ensure_ascii", [True, False])
@pytest.mark.parametrize("unit", ['"', "\\", "\U0001f600", 'é\\"\n\x01'])
def test_an_overlong_lsp_message_is_still_json_wherever_it_is_cut(monkeypatch, unit, ensure_ascii):
    monkeypatch.setattr(lsp_input, "MAX_MESSAGE_BYTES", 200)
    message = json.dumps({"before": 1, "text": unit * 200 + "end", "after": 2}, ensure_ascii=ensure_ascii).encode()
    for kept_bytes in range(30, 50):
        monkeypatch.setattr(lsp_input, "_KEPT_BYTES", kept_bytes)
        stream = lsp_input.BoundedInput(io.BytesIO(message + b"next\n"), max_characters=60)
        read = json.loads(stream.read(len(message)))
        assert (read["before"], read["after"], stream.readline()) == (1, 2, b"next\n")
        assert 60 < len(read["text"]) < 200


if __name__ == "__main__":
    run_cases(Path(sys.argv[1]))
