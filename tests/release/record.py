"""Stores what the installed repotune makes and answers, for `test_release.py`. Run it once, at a release's commit.

PYTHONPATH=tests python tests/release/record.py tests/release/COMMIT
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import released
import tiny
import yaml

import repotune
from repotune.core.config.sections import CorpusSettings
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.features.pretrain.params import Params
from repotune.serve import tree_index

PARAMS = {
    "tokenize": {"vocab_size": 400, "chunk_size": 2000, "dataset_path": "app", "dataset_dir": "shards"}
    | {"tok_file": "tokenizer.json"},
    "data": {"seq_length": 256, "split_ratio": 0.85, "edit_rate": 0.3},
    "model": {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 32},
    "training": {"batch_size": 4, "max_steps": 40, "epochs": 999, "warmup_steps": 2, "lr": 0.01, "use_amp": False}
    | {"val_every_n_steps": 20, "device": "cpu", "save_dir": "pretraining", "log_dir": "logs"},
}
BASE_PARAMS = PARAMS | {
    "data": {"seq_length": 384, "split_ratio": 0.85, "fim_rate": 0},
    "model": PARAMS["model"] | {"num_hidden_layers": 2, "intermediate_size": 64},
    "training": PARAMS["training"] | {"max_steps": 300, "val_every_n_steps": 100, "save_dir": "base"},
}
SETTINGS = {
    "base": "base",
    "device": "cpu",
    "dtype": "float32",
    "prompt": {"prefix_tokens": 96, "suffix_tokens": 48, "retrieved_tokens": 128},
    "edits": {"learn": True},
    "train": {"steps": 120, "batch_tokens": 400, "learning_rate": 3e-3, "rank": 4, "validations": 2},
    "eval": {"holes": 16, "edits": 4},
    "draft": {"max_docs": 6, "topk": 8, "steps": 40, "batch_positions": 256, "use": "always"},
}
PLAIN_SETTINGS = SETTINGS | {"edits": {"learn": False}, "eval": {"holes": 16}}


def run(*arguments):
    return subprocess.run(tiny.command(*arguments), check=True, stdout=subprocess.PIPE, text=True).stdout


def kill_at(checkpoint, *arguments):
    with subprocess.Popen(tiny.command(*arguments)) as process:
        while process.poll() is None and not Path(checkpoint).exists():
            time.sleep(0.001)
        process.kill()


def read(file):
    return json.loads(Path(file).read_text())


def write_inputs():
    files = {f"module_{number}.py": tiny.source(number, 4) for number in range(14)}
    tiny.commit(Path("app"), files)
    for name, text in files.items():
        tiny.commit(Path("app"), {name: text.replace("logging.info", "logging.debug")})
    tiny.git(Path("app"), "gc", "--quiet")
    shutil.rmtree("app/.git/hooks", ignore_errors=True)
    for name in files:  # shards know their files by date, and an archive keeps whole seconds
        os.utime(Path("app", name), (10**9, 10**9))
    texts = (tiny.source(seed, 1).partition("database") for seed in range(50, 70))
    rows = (json.dumps(dict(zip(("prefix", "middle", "suffix"), parts, strict=True))) for parts in texts)
    Path("rows.jsonl").write_text("\n".join(rows))
    configs = {"params.yaml": PARAMS, "base.yaml": BASE_PARAMS, "fit.yaml": SETTINGS, "plain.yaml": PLAIN_SETTINGS}
    for name, values in configs.items():
        Path(name).write_text(yaml.safe_dump(values))


def make_stored_things():
    run("tokenize", "-c", "params.yaml")
    run("pretrain", "-c", "base.yaml")
    kill_at("pretraining/qwen3-step-00000020", *released.STOPPED_PRETRAINING)
    run(*released.FINISHED_FIT)
    run(*released.DUMP)
    run("draft", "train", "finished", "-c", "fit.yaml")
    kill_at("stopped/checkpoints/step-00000020", *released.STOPPED_FIT)
    make_refreshed_run()
    keep_index()
    for folder in [*Path("base").glob("qwen3-step-*"), Path("logs")]:
        shutil.rmtree(folder)


def make_refreshed_run():
    """Make a run with `final/`, two generations and usage counts for both."""
    shutil.copytree("app", "grown")
    run(*released.REFRESHED_FIT)
    accept_a_suggestion("refreshed")
    files = {file.name: file.read_text().replace("database.fetch", "store.get") for file in Path("grown").glob("*.py")}
    tiny.commit(Path("grown"), files)
    assert json.loads(run("refresh", "refreshed", "--steps", "40", "--json"))["outcome"] == "promoted"
    accept_a_suggestion("refreshed")


def accept_a_suggestion(folder):
    with released.server(Path.cwd(), folder) as client:
        cursor = {"input_prefix": released.PREFIX, "input_suffix": "\n"}
        suggestion = client.post("/infill", json=cursor).json()["content"]
        time.sleep(0.5)  # a request that follows at once is taken for a plugin's prefetch
        client.post("/infill", json=cursor | {"input_prefix": released.PREFIX + suggestion})


def keep_index():
    """Store the index that a server keeps between starts, although this one is too small to be worth it."""
    with patch.object(tree_index, "_WORTH_KEEPING", 0):
        tree = tree_index.TreeIndex([Path("app")], CorpusSettings(), Tokenizer.load(Path("finished/model")))
        tree.open()
    [kept] = Path(os.environ["XDG_CACHE_HOME"]).glob("repotune/indexes/*.npz")
    shutil.copyfile(kept, "kept-index.npz")


def observe():
    """The losses are those of unbroken runs."""
    run(*released.STOPPED_FIT, "--fresh")
    run(*released.STOPPED_PRETRAINING, "--fresh")
    fitted = repotune.fit("app", repotune.Settings(**SETTINGS), out="finished")
    model = repotune.load("finished", dtype="float32")
    printed = released.json_commands(run)
    return {
        "command line": released.command_line(),
        "python": released.python_interface(fitted, model),
        "settings": [*released.flatten(repotune.Settings().model_dump())],
        "params": [*released.flatten(Params().model_dump())],
        "json": {name: [*released.flatten(value)] for name, value in printed.items()},
        "suggestions": released.suggestions(model),
        "refreshed": released.suggestions(repotune.load("refreshed", dtype="float32")),
        "final": released.suggestions(repotune.load("refreshed/final", dtype="float32")),
        "stats": json.loads(run("stats", "refreshed", "--json")),
        "replies": released.replies(Path.cwd()),
        "fit": read("stopped/run.json")["training"],
        "pretraining": read("pretraining/pretraining.json")["result"],
    }


def main():
    target = Path(sys.argv[1]).resolve()
    target.mkdir(exist_ok=True)
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as home:
        os.environ["XDG_CACHE_HOME"] = os.environ["XDG_STATE_HOME"] = home
        os.chdir(folder)
        write_inputs()
        make_stored_things()
        with tarfile.open(target / "stored.tar.xz", "w:xz") as archive:
            archive.add(".")
        (target / "observed.json").write_text(json.dumps(observe(), indent=1) + "\n")


if __name__ == "__main__":
    main()
