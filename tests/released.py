"""What a release promises, observed from outside. `release/record.py` stores it, and the tests compare with it."""

import inspect
import json
import subprocess
import tarfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import tiny
import typer

import repotune
from repotune.cli import app

RELEASES = Path(__file__).with_name("release")
"""This folder holds one folder for each release, named by its commit."""

# From the folder that holds the stored things.
FINISHED_FIT = ("fit", "app", "-c", "fit.yaml", "--out", "finished")
STOPPED_FIT = ("fit", "app", "rows.jsonl", "-c", "fit.yaml", "--steps", "40", "--out", "stopped")
REFRESHED_FIT = ("fit", "grown", "-c", "plain.yaml", "--final", "--out", "refreshed")
STOPPED_PRETRAINING = ("pretrain", "-c", "params.yaml")
DUMP = ("draft", "dump", "finished", "-c", "fit.yaml")

PREFIX = "def load_user(order, limit=3):\n    total = database.fetch(order, user_1)\n    if total is"
CURSORS = [
    (PREFIX, "\n"),
    (PREFIX + " None:\n        raise Val", "\n    return total\n"),
    ("import logging\n\n\ndef save_", "\n"),
    (tiny.source(40, 4) + "\n\ndef send_order(user, limit=1):\n    ", "\n\n\n" + tiny.source(41, 1)),
]
_GREEDY = {"temperature": 0, "max_tokens": 12}
REQUESTS = {
    "GET /health": None,
    "GET /v1/health": None,
    "GET /v1/models": None,
    "GET /api/tags": None,
    "GET /": None,
    "GET /playground.js": None,
    "POST /infill": {"input_prefix": PREFIX, "input_suffix": "\n"},
    "POST /completion": {"prompt": PREFIX, **_GREEDY},
    "POST /completions": {"prompt": f"<|fim_prefix|>{PREFIX}<|fim_suffix|>\n<|fim_middle|>"},
    "POST /v1/completions": {"prompt": PREFIX, "suffix": "\n"},
    "POST /v1/chat/completions": {"messages": [{"role": "user", "content": "def load"}], **_GREEDY},
    "POST /api/show": {},
    "POST /api/generate": {"prompt": PREFIX, "suffix": "\n", "stream": False},
    "POST /edit": {"input_prefix": "amount = 1", "input_suffix": "\nf(total)\n", "earlier": ["total = 1\nf(total)\n"]},
}


def unpack(release, folder):
    with tarfile.open(RELEASES / release / "stored.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def flatten(value, within=""):
    """A JSON value's leaves by dotted key. Of a list, only the first item is followed."""
    if isinstance(value, list) and value:
        return flatten(value[0], f"{within}[]")
    if not isinstance(value, dict) or not value:
        return {within: value}
    parts = (flatten(inner, f"{within}.{key}".lstrip(".")) for key, inner in value.items())
    return {key: leaf for part in parts for key, leaf in part.items()}


def command_line(command=None, name="repotune"):
    """Each command with each of its flags, and with its arguments by position."""
    command = command or typer.main.get_command(app)
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    options = [parameter for parameter in command.params if parameter.param_type_name == "option"]
    found = [f"{name} ARGUMENT {number}" for number in range(len(arguments))]
    found += [f"{name} {flag}{'' if option.is_flag else ' VALUE'}" for option in options for flag in option.opts]
    for word, inner in getattr(command, "commands", {}).items():
        found += command_line(inner, f"{name} {word}")
    return found


def python_interface(fitted, model):
    """List the names in `__all__`, the members that the manual shows, and the parameters of the functions."""
    members = {
        "fit()": (fitted, ["folder", "verdict", "summary", "report"]),
        "load()": (model, ["complete"]),
        "complete()": (model.complete(*CURSORS[0]), ["text", "confidence"]),
    }
    found = [*repotune.__all__]
    for owner, (value, names) in members.items():
        found += [f"{owner}.{name}" for name in names if hasattr(value, name)]
    for function in (repotune.fit, repotune.load, model.complete):
        for number, parameter in enumerate(inspect.signature(function).parameters.values()):
            place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else number
            found.append(f"{function.__name__}({parameter.name}: {place})")
    return found


def json_commands(run):
    """What the commands print as JSON. `run` takes a command's words and returns its output."""
    return {
        "scan": json.loads(run("scan", "app", "--json")),
        "examples": json.loads(run("examples", "app", "-n", "1")),
        "doctor": json.loads(run("doctor", "--json")),
        "eval of a model": json.loads(run("eval", "base", "app", "--json", "-c", "fit.yaml")),
        "eval of a run": json.loads(run("eval", "finished", "--json")),
    }


def suggestions(model):
    completions = [model.complete(prefix, suffix, path="new.py") for prefix, suffix in CURSORS]
    return [[completion.text, completion.usage.prompt_tokens, completion.confidence] for completion in completions]


def replies(folder, run="finished"):
    """By route, what a server of the finished run answers, with its draft head on."""
    with server(folder, run) as client:
        responses = {route: client.request(*route.split(), json=body) for route, body in REQUESTS.items()}
    return {
        route: flatten(response.json()) if "json" in response.raise_for_status().headers["content-type"] else {}
        for route, response in responses.items()
    }


@contextmanager
def server(folder, run):
    port = tiny.free_port()
    command = tiny.command("serve", run, "-c", "fit.yaml", "--threshold", "0", "--port", port)
    process = subprocess.Popen(command, cwd=folder)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    if client.get("/health").status_code == 200:
                        break
                time.sleep(0.1)
            yield client
    finally:
        process.terminate()
        process.wait()
