"""Stores what the installed repotune makes and answers, for `test_release.py`. Run it once, at a release's commit.

PYTHONPATH=tests python tests/release/record.py tests/release/VERSION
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

import released
import tiny
import yaml

import repotune
from repotune.features.pretrain.params import Params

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
    for name, values in {"params.yaml": PARAMS, "base.yaml": BASE_PARAMS, "fit.yaml": SETTINGS}.items():
        Path(name).write_text(yaml.safe_dump(values))


def make_stored_things():
    run("tokenize", "-c", "params.yaml")
    run("pretrain", "-c", "base.yaml")
    kill_at("pretraining/qwen3-step-00000020", *released.STOPPED_PRETRAINING)
    run(*released.FINISHED_FIT)
    run(*released.DUMP)
    run("draft", "train", "finished", "-c", "fit.yaml")
    kill_at("stopped/checkpoints/step-00000020", *released.STOPPED_FIT)
    for folder in [*Path("base").glob("qwen3-step-*"), Path("logs")]:
        shutil.rmtree(folder)


def observe():
    """The losses are those of unbroken runs."""
    run(*released.STOPPED_FIT, "--fresh")
    run(*released.STOPPED_PRETRAINING, "--fresh")
    fitted = repotune.fit("app", repotune.Settings(**SETTINGS), out="finished")
    model, printed = repotune.load("finished", dtype="float32"), released.json_commands(run)
    return {
        "command line": released.command_line(),
        "python": released.python_interface(fitted, model),
        "settings": [*released.flatten(repotune.Settings().model_dump())],
        "params": [*released.flatten(Params().model_dump())],
        "json": {name: [*released.flatten(value)] for name, value in printed.items()},
        "suggestions": released.suggestions(model),
        "replies": released.replies(Path.cwd()),
        "fit": read("stopped/run.json")["training"],
        "pretraining": read("pretraining/pretraining.json")["result"],
    }


def main():
    target = Path(sys.argv[1]).resolve()
    target.mkdir(exist_ok=True)
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_inputs()
        make_stored_things()
        with tarfile.open(target / "stored.tar.xz", "w:xz") as archive:
            archive.add(".")
        (target / "observed.json").write_text(json.dumps(observe(), indent=1) + "\n")


if __name__ == "__main__":
    main()
