"""Real processes over gloo, against one process on the same global batch."""

import json
import time
from importlib.util import find_spec

import forks
import psutil
import pytest
import tiny
import torch
import yaml
from safetensors.torch import load_file

import repotune
from repotune.core.model.native.library import usable_builds
from repotune.features.pretrain.params import read_params
from repotune.features.pretrain.pretraining import pretrain

DEEPSPEED = pytest.param("deepspeed", marks=pytest.mark.skipif(not find_spec("deepspeed"), reason="needs DeepSpeed"))
LONG = {"max_steps": 40, "val_every_n_steps": 10}
TWO = {"devices": 2, "batch_size": 1, "gradient_accumulation_steps": 2}


@pytest.fixture(scope="module")
def alone(scratch, tmp_path_factory):
    return pretrain(read_params(None, scratch(tmp_path_factory.mktemp("alone"), training=LONG), {}))


@pytest.fixture(scope="module")
def fit_settings(quick):
    # Prefix first, so that windows go in stages. Some steps have a single one.
    return quick(prompt={"order": "prefix_first"}, train={"batch_tokens": 1300, "steps": 6}, eval={"holes": 1})


@pytest.fixture(scope="module")
def fit_alone(repo, base, fit_settings, tmp_path_factory):
    return repotune.fit(repo, fit_settings, base=base, out=tmp_path_factory.mktemp("fit"))


@pytest.fixture
def worker_output(monkeypatch, tmp_path_factory):
    """Return the folder that workers print to. They are forked, unless another process launches them."""
    folder = tmp_path_factory.mktemp("workers")
    forks.fork_workers(monkeypatch, folder)
    return folder


def assert_same_training(ours, theirs):
    assert ours["losses"] == pytest.approx(theirs["losses"], rel=2e-4)
    assert dict(map(tuple, ours["validations"])) == pytest.approx(dict(map(tuple, theirs["validations"])), rel=2e-4)


def assert_same_fit(folder, alone):
    assert_same_training(json.loads((folder / "report.json").read_text())["training"], alone.report["training"])
    ours = load_file(folder / "generations/1/adapter/adapter_model.safetensors")
    theirs = load_file(alone.folder / "generations/1/adapter/adapter_model.safetensors")
    torch.testing.assert_close(ours, theirs, atol=2e-4, rtol=0)


@pytest.mark.parametrize("strategy", ["ddp", "fsdp", DEEPSPEED])
def test_pretraining_on_two_survives_a_killed_rank_and_equals_one(
    scratch, tmp_path, alone, worker_output, cli, strategy
):
    config = scratch(tmp_path, training=LONG | TWO | {"strategy": strategy})
    with forks.Forked("repotune", "pretrain", "-c", config) as launcher:
        while not (tmp_path / "model/qwen3-step-00000010").exists():
            assert launcher.process.is_alive(), launcher.wait().stderr
            time.sleep(0.005)
        workers = psutil.Process(launcher.process.pid).children()
        next(worker for worker in workers if worker.environ().get("RANK") == "1").kill()
        killed = launcher.wait()
    assert "Run the same command again" in killed.stderr
    assert killed.returncode == 2 and not any(worker.is_running() for worker in workers)

    last = int(max((tmp_path / "model").glob("qwen3-step-*")).name[-8:])
    code, _, error = cli("pretrain", "-c", config)
    assert code == 0, error
    assert f"Resuming from the checkpoint at step {last} of 40" in (worker_output / "stderr").read_text()
    assert_same_training(json.loads((tmp_path / "model/pretraining.json").read_text())["result"], alone.model_dump())


@pytest.mark.parametrize("strategy", ["ddp", "fsdp", DEEPSPEED])
@pytest.mark.usefixtures("worker_output")
def test_fit_on_two_equals_one(repo, base, fit_settings, fit_alone, tmp_path, strategy):
    settings = fit_settings.model_copy(update={"devices": 2, "strategy": strategy})
    assert repotune.fit(repo, settings, base=base, out=tmp_path).report["training"]["device"].startswith("2 × cpu")
    assert_same_fit(tmp_path, fit_alone)


@pytest.mark.parametrize("strategy", ["ddp", DEEPSPEED])
@pytest.mark.usefixtures("worker_output")
def test_passages_with_anchors_on_two_equal_one(repo, base, quick, tmp_path, strategy):
    settings = quick(train={"batch_tokens": 600, "steps": 4, "anchors_per_window": 0.5}, eval={"holes": 1})
    alone = repotune.fit(repo, settings, base=base, out=tmp_path / "one")
    repotune.fit(
        repo, settings.model_copy(update={"devices": 2, "strategy": strategy}), base=base, out=tmp_path / "two"
    )
    assert_same_fit(tmp_path / "two", alone)


@pytest.mark.skipif(not usable_builds(), reason="needs the kernel")
@pytest.mark.usefixtures("worker_output")
def test_int8_on_two_stays_close_to_float_on_one(repo, base, fit_settings, fit_alone, tmp_path):
    settings = fit_settings.model_copy(update={"devices": 2, "dtype": "int8"})
    training = repotune.fit(repo, settings, base=base, out=tmp_path).report["training"]
    assert training["device"] == "2 × cpu in int8"
    assert training["losses"] == pytest.approx(fit_alone.report["training"]["losses"], rel=0.02)


def test_the_same_command_runs_under_torchrun_across_nodes(repo, base, fit_settings, fit_alone, tmp_path):
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(fit_settings.model_dump(mode="json")))
    torchrun = ["torch.distributed.run", "--nnodes", 2, "--master-addr", "127.0.0.1", "--master-port", tiny.free_port()]
    fit = ["-m", "repotune", "fit", repo, "--base", base, "-c", tmp_path / "c.yaml", "--out", tmp_path / "run"]
    with (
        forks.Forked(*torchrun, "--node-rank=0", *fit) as first_node,
        forks.Forked(*torchrun, "--node-rank=1", *fit) as second_node,
    ):
        first = first_node.wait()
        second = second_node.wait()
    assert (first.returncode, second.returncode) == (0, 0), first.stderr + second.stderr
    assert "Verdict" in first.stdout and not second.stdout
    assert_same_fit(tmp_path / "run", fit_alone)


def test_a_workers_error_reaches_the_user_as_it_is(scratch, tmp_path):
    done = tiny.run_command("pretrain", "-c", scratch(tmp_path, training=TWO | {"lr": 1e30, "minutes": 0.05}))
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert done.stderr.count("Error: The") == done.stderr.count("Training 0.1M parameters") == 1
