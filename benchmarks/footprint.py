"""What a laptop notices of `repotune lsp`: its start, its memory, its idle time, and its keys beside a busy program.

The script has a daemon of its own, and leaves the user's alone. It types in the three largest files of the first
repository, and then opens one in each of the others.

python benchmarks/footprint.py go-sdk smolagents ripgrep
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

import platformdirs
import psutil
from common import BASE

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.scan import scan
from repotune.serve.daemon import client

COMMAND = [sys.executable, "-m", "repotune"]
STARTS = 5
FIRST_LINE = 150  # so that the prompt has its full length
TYPED_LINES = 6
LAST_LINE = FIRST_LINE + TYPED_LINES - 1
SECONDS_BETWEEN_KEYS = 0.05
IDLE_SECONDS = 30
SETTLING_SECONDS = 3
LEAST_MODEL_SECONDS = 0.006  # a key that is answered sooner has only typed through a suggestion


class Editor:
    def __init__(self, model: str, repository: Path) -> None:
        command = [*COMMAND, "lsp", model, "--repo", str(repository)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._numbers = count(1)
        self.ask("initialize", capabilities={}, rootUri=repository.as_uri())
        self._send(method="initialized", params={})

    def open(self, file: Path, text: str) -> None:
        document = {"uri": file.as_uri(), "languageId": "", "version": 0, "text": text}
        self._send(method="textDocument/didOpen", params={"textDocument": document})

    def seconds_to_suggest(self, file: Path, lines: list[str], line: int, column: int) -> float:
        """Ask with the line typed as far as `column`."""
        text = "\n".join([*lines[:line], lines[line][:column], *lines[line + 1 :]])
        document = {"uri": file.as_uri(), "version": next(self._numbers)}
        started = time.perf_counter()
        self._send(
            method="textDocument/didChange", params={"textDocument": document, "contentChanges": [{"text": text}]}
        )
        position = {"line": line, "character": column}
        self.ask("textDocument/inlineCompletion", textDocument=document, position=position, context={"triggerKind": 2})
        return time.perf_counter() - started

    def ask(self, method: str, **params: Any) -> None:
        number = next(self._numbers)
        self._send(id=number, method=method, params=params)
        while (reply := self._receive()).get("id") != number:
            pass
        if "error" in reply:
            raise SystemExit(reply["error"])

    def close(self) -> None:
        self.process.communicate()

    def _send(self, **message: Any) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def _receive(self) -> dict[str, Any]:
        length = int(self.process.stdout.readline().split(b":")[1])
        self.process.stdout.readline()
        return json.loads(self.process.stdout.read(length))


class Workspace:
    def __init__(self, repository: Path) -> None:
        self.root = repository.resolve()
        documents = sorted(scan([self.root], CorpusSettings(hold_out="files")).documents, key=lambda d: -len(d.text))
        self.num_lines = sum(document.text.count("\n") for document in documents)
        code = [document for document in documents if document.language not in ("markdown", "json")]
        self.files = {self.root / document.path: document.text.split("\n") for document in code[:3]}

    def first_suggestion(self, model: str, line: int = FIRST_LINE) -> Editor:
        editor = Editor(model, self.root)
        file, lines = next(iter(self.files.items()))
        editor.open(file, "\n".join(lines))
        editor.seconds_to_suggest(file, lines, line, len(lines[line]) // 2)
        return editor

    def type_lines(self, editor: Editor, first_line: int) -> list[float]:
        """Return the waits of the keys that the model has answered."""
        waits = []
        for file, lines in self.files.items():
            editor.open(file, "\n".join(lines))
            for line in range(first_line, first_line + TYPED_LINES):
                for column in range(len(lines[line]) - len(lines[line].lstrip()), min(40, len(lines[line])), 3):
                    waits.append(editor.seconds_to_suggest(file, lines, line, column))
                    time.sleep(SECONDS_BETWEEN_KEYS)
        return [wait for wait in waits if wait > LEAST_MODEL_SECONDS]


def print_starts(model: str, workspace: Workspace) -> None:
    file, lines = next(iter(workspace.files.items()))
    for place, line in (("a full prompt", FIRST_LINE), ("the top of a file", 0)):
        seconds: dict[str, list[float]] = {"complete": [], "lsp": [], "lsp reopened while the daemon runs": []}
        for _ in range(STARTS):
            client.stop()
            started = time.perf_counter()
            cursor = f"{file}:{line + 1}:{len(lines[line]) // 2 + 1}"
            subprocess.run([*COMMAND, "complete", model, cursor, "--single-line"], check=True, capture_output=True)
            seconds["complete"].append(time.perf_counter() - started)
            for name in list(seconds)[1:]:
                started = time.perf_counter()
                editor = workspace.first_suggestion(model, line)
                seconds[name].append(time.perf_counter() - started)
                editor.close()
                wait_until_indexed()
        print(f"To the first suggestion at {place}:", ", ".join(f"{k} {median(v):.2f} s" for k, v in seconds.items()))
    client.stop()


def wait_until_indexed() -> None:
    while any(project["state"] != "ready" for project in client.status()["projects"]):
        time.sleep(0.1)


def settled_megabytes() -> tuple[float, float]:
    """Return the daemon's resident memory without its mapped weights, and those."""
    wait_until_indexed()
    time.sleep(SETTLING_SECONDS)
    daemon = psutil.Process(client.status()["pid"])
    weights = sum(mapping.rss for mapping in daemon.memory_maps() if mapping.path.endswith(".packed"))
    return (daemon.memory_info().rss - weights) / 1e6, weights / 1e6


def print_idle_share(editors: list[Editor]) -> None:
    processes = [psutil.Process(pid) for pid in (client.status()["pid"], *(editor.process.pid for editor in editors))]
    before = sum(sum(process.cpu_times()[:2]) for process in processes)
    time.sleep(IDLE_SECONDS)
    share = (sum(sum(process.cpu_times()[:2]) for process in processes) - before) / IDLE_SECONDS
    print(f"Idle, with {len(editors)} projects: {share:.2%} of one core")


def print_keys_beside_a_busy_core(workspace: Workspace, editor: Editor) -> None:
    """Both ways type the same lines, so they take turns at being the first."""
    waits: dict[bool, list[float]] = {False: [], True: []}
    for round_number, is_busy in enumerate((False, True, True, False)):
        rival = subprocess.Popen([sys.executable, "-c", "while True: pass" if is_busy else ""])
        try:
            waits[is_busy] += workspace.type_lines(editor, FIRST_LINE + round_number // 2 * 100)
        finally:
            rival.kill()
            rival.wait()
    alone, beside = (1000 * median(waits[is_busy]) for is_busy in (False, True))
    print(f"The median key: {alone:.1f} ms, and {beside:.1f} beside a busy program, or {beside / alone:.2f} times")


def measure(model: str, first: Workspace, others: list[Workspace]) -> None:
    first.first_suggestion(model).close()  # the very first start packs the weights and builds the index
    wait_until_indexed()
    print_starts(model, first)
    editors = [first.first_suggestion(model)]
    wait_until_indexed()
    first.type_lines(editors[0], FIRST_LINE)
    own, weights = settled_megabytes()
    returns = [editors[0].seconds_to_suggest(file, lines, LAST_LINE, 1) for file, lines in first.files.items()]
    print("Going back to each file:", ", ".join(f"{1000 * seconds:.0f} ms" for seconds in returns))
    relay = psutil.Process(editors[0].process.pid).memory_info().rss / 1e6
    print(f"One project of {first.num_lines:,} lines, three files: {own:.0f} MB and {weights:.0f} of weights")
    print(f"Each editor's `lsp`: {relay:.0f} MB")
    for workspace in others:
        editors.append(workspace.first_suggestion(model))
        before = own
        own, _ = settled_megabytes()
        print(f"A further project of {workspace.num_lines:,} lines: {own - before:+.0f} MB", flush=True)
    print_idle_share(editors)
    print_keys_beside_a_busy_core(first, editors[0])
    print(f"After all that typing: {settled_megabytes()[0]:.0f} MB")
    for editor in editors:
        editor.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--model", default=BASE)
    arguments = parser.parse_args()
    first, *others = map(Workspace, arguments.repositories)
    trials = platformdirs.user_state_path("repotune") / "block-trial"
    with tempfile.TemporaryDirectory() as state:
        if trials.is_dir():  # so that the trial of block attention need not be made again
            shutil.copytree(trials, Path(state, "repotune", trials.name))
        os.environ["XDG_STATE_HOME"] = state
        try:
            measure(arguments.model, first, others)
        finally:
            client.stop()


if __name__ == "__main__":
    main()
