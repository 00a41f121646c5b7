import logging
import resource
import signal
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
import tiny
import torch

from repotune import StorageError, TrainingError
from repotune.core.config.sections import ExampleSettings, TrainSettings
from repotune.core.corpus.document import Document
from repotune.core.corpus.languages import Languages
from repotune.core.model.pretrained import prepare_base
from repotune.core.progress import log
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.formats import SPM
from repotune.core.prompt.layout import Layout
from repotune.core.train import loop
from repotune.core.train.budget import time_steps
from repotune.core.train.checkpoints import Checkpoints
from repotune.core.train.devices import Devices
from repotune.core.train.loop import Clock, Schedule
from repotune.core.train.loop import train as run_loop
from repotune.core.train.trainer import OptimizerOptions, TorchTrainer
from repotune.finetune.batches import PackBatches
from repotune.finetune.budget import MOST_PASSES, choose_batch_tokens, count_steps
from repotune.finetune.holes import HoleStream
from repotune.finetune.lora.adapter import Adapter

SCHEDULE = Schedule(steps=12, warmup_steps=3, validate_every=7, learning_rate=3e-3, seed=0)


class Watched(PackBatches):
    """Calls `at_step` with each step's number, counted from where this task started."""

    def __init__(self, folder, at_step=lambda task, step: None):
        base = prepare_base(folder, torch.float32)
        builder = PromptBuilder(base.tokenizer, Layout(SPM, "qwen", 6, 64, 16, 0, 256))
        documents = [Document("a.py", "python", tiny.source(0))]
        self.stream = HoleStream(documents, Languages(), builder, ExampleSettings(), 0.5, 0)
        adapter = Adapter(base, TrainSettings(dropout=0.2), 0)
        devices = Devices(tiny.CPU)
        self.trainer = TorchTrainer(adapter, OptimizerOptions(weight_decay=0.01), devices)
        self.parameters = self.trainer.parameters
        super().__init__(self.stream, 200, self.stream.batch(500, 400)[0], devices)
        self.at_step = at_step
        self.batches = []

    def batch(self, position):
        self.at_step(self, len(self.batches) + 1)
        self.batches.append(super().batch(position))
        return self.batches[-1]


def train(task, schedule, folder):
    return run_loop(task.trainer, task, schedule, Checkpoints(folder))


def interrupt_at(when):
    def at_step(task, step):
        if step == when:
            raise KeyboardInterrupt

    return at_step


@pytest.fixture
def notes():
    messages = []
    handler = logging.Handler()
    handler.emit = lambda record: messages.append(record.getMessage())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    yield messages
    log.removeHandler(handler)


@pytest.fixture(scope="module")
def unbroken(base, tmp_path_factory):
    task = Watched(base)
    return task, train(task, SCHEDULE, tmp_path_factory.mktemp("unbroken"))


def assert_resumes_exactly(base, folder, unbroken, from_step):
    unbroken_task, unbroken_history = unbroken
    task = Watched(base)
    history = train(task, SCHEDULE, folder)
    assert task.batches == unbroken_task.batches[from_step:]
    assert history.losses == unbroken_history.losses
    assert history.validations == unbroken_history.validations
    assert history.best_step == 12
    assert all(torch.equal(parameter, unbroken_task.parameters[name]) for name, parameter in task.parameters.items())


def test_stopping_at_seven_and_resuming_equals_twelve_unbroken_steps(base, tmp_path, unbroken):
    with pytest.raises(KeyboardInterrupt):
        train(Watched(base, interrupt_at(8)), SCHEDULE, tmp_path)
    assert_resumes_exactly(base, tmp_path, unbroken, 7)


@pytest.mark.parametrize("harm", ["cut short", "damaged"])
def test_a_broken_last_checkpoint_falls_back_and_says_so(base, tmp_path, unbroken, notes, harm):
    train(Watched(base), SCHEDULE, tmp_path)
    last = tmp_path / "step-00000012"
    (last / "state.pt").write_bytes((last / "state.pt").read_bytes()[:999])
    if harm == "cut short":  # as a kill while saving leaves it
        last.rename(tmp_path / f".{last.name}.partial")
    assert_resumes_exactly(base, tmp_path, unbroken, 7)
    assert any(harm in note for note in notes)
    assert "Resuming from the checkpoint at step 7 of 12." in notes


def test_a_disk_that_takes_no_more_stops_clearly_and_loses_nothing(base, tmp_path, unbroken):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    def fill_up(task, step):
        if step == 9:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))

    try:
        with pytest.raises(StorageError, match="Free some space"):
            train(Watched(base, fill_up), SCHEDULE, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert_resumes_exactly(base, tmp_path, unbroken, 7)


def test_a_nan_stops_with_the_cause_and_the_last_good_checkpoint_stays(base, tmp_path, unbroken):
    def poison(task, step):
        if step == 9:
            list(task.parameters.values())[-1].data.fill_(torch.nan)

    with pytest.raises(TrainingError, match=r"loss became nan at step 9.*learning rate"):
        train(Watched(base, poison), SCHEDULE, tmp_path)
    assert_resumes_exactly(base, tmp_path, unbroken, 7)


def test_step_zero_wins_when_training_only_harms(base, tmp_path):
    task = Watched(base)
    history = train(task, replace(SCHEDULE, learning_rate=3.0), tmp_path)
    assert history.best_step == 0
    task.trainer.restore(Checkpoints(tmp_path).load(0))
    assert task.trainer.evaluate(task.validation) == history.validations[0][1] < history.validations[-1][1]


def test_the_rate_warms_up_and_decays():
    rates = [SCHEDULE.rate(step) / SCHEDULE.learning_rate for step in range(1, 13)]
    assert rates[:4] == pytest.approx([1 / 3, 2 / 3, 1, 1])
    assert rates[3:] == sorted(rates[3:], reverse=True)
    assert rates[-1] < 0.1
    short = replace(SCHEDULE, decay_steps=4)
    assert [short.rate(step) / short.learning_rate for step in (6, 8, 12)] == pytest.approx([0.525, 0.05, 0.05])


def on_the_clock(base, monkeypatch, step_seconds, at_step=lambda task, step: None):
    """Return a task on a clock that only its steps advance, and the list of those steps' learning rates."""
    task = Watched(base, at_step)
    rates = []
    real_step = task.trainer.step

    def step(pieces, rate, meanwhile):
        rates.append(rate)
        return real_step(pieces, rate, meanwhile)

    task.trainer.step = step
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: len(rates) * step_seconds))
    return task, rates


TIMED = replace(SCHEDULE, validate_every=3, warmup_steps=1, clock=Clock(seconds=12, most_steps=30))


@pytest.mark.parametrize(("step_seconds", "steps"), [(1, 12), (0.63, 19), (1.5, 8), (0.01, 30), (100, 6)])
def test_a_misjudged_pace_is_put_right_within_bounds(base, tmp_path, monkeypatch, step_seconds, steps):
    task, rates = on_the_clock(base, monkeypatch, step_seconds)
    history = train(task, TIMED, tmp_path)
    assert history.step == history.validations[-1][0] == steps
    assert len(history.validations) <= 6
    assert rates[-1] == replace(TIMED, steps=steps).rate(steps) < TIMED.learning_rate / 5


def test_a_run_against_the_clock_resumes_beyond_its_first_estimate(base, tmp_path, monkeypatch):
    whole = train(on_the_clock(base, monkeypatch, 0.5)[0], TIMED, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(on_the_clock(base, monkeypatch, 0.5, interrupt_at(17))[0], TIMED, tmp_path / "broken")
    task, rates = on_the_clock(base, monkeypatch, 0.5)
    assert train(task, TIMED, tmp_path / "broken") == whole
    assert (whole.step, len(rates)) == (24, 9)


def test_minutes_alone_end_before_a_small_repository_overfits(base):
    stream = Watched(base).stream

    def steps(**budget):
        return count_steps(stream, 200, TrainSettings(**budget), lambda batches, seconds: [0.01] * 4).planned

    assert steps(minutes=100) == steps(passes=MOST_PASSES)
    assert steps(minutes=0.001) < steps(minutes=100) < steps(minutes=100, passes=3 * MOST_PASSES)
    assert steps(minutes=100, steps=50_000) == 50_000


@pytest.mark.parametrize(
    ("tokens", "on_cpu", "devices", "batch"),
    [
        (1e7, True, 1, 1024),
        (1e7, False, 2, 16384),
        (64_000, False, 2, 4000),
        (900, False, 2, 2048),
        (float("inf"), False, 1, 8192),
    ],
)
def test_a_small_repository_gets_smaller_steps_on_an_accelerator(tokens, on_cpu, devices, batch):
    assert choose_batch_tokens(tokens, on_cpu, devices) == batch


@pytest.mark.usefixtures("usual_sampled_batches")
def test_the_smallest_budget_sets_the_steps(base, tmp_path, unbroken):
    task = Watched(base)

    def steps(**budget):
        return count_steps(task.stream, 200, TrainSettings(**budget), partial(time_steps, task.trainer)).planned

    assert steps(tokens=20_000) == pytest.approx(100, rel=0.15)
    assert steps(tokens=20_000, steps=7) == steps(minutes=100, steps=7) == 7
    position = 0
    for _ in range(steps(passes=5)):
        position = task.batch(position)[1]
    assert position / task.stream.windows_per_pass == pytest.approx(5, rel=0.15)
    assert train(task, SCHEDULE, tmp_path).losses == unbroken[1].losses  # the calibration has left no trace


@pytest.mark.parametrize(("last_loss", "best_step"), [(1.92, 12), (1.8, 22)])
def test_after_a_stall_training_winds_down_at_a_low_rate_and_stays_stopped(base, tmp_path, last_loss, best_step):
    task = Watched(base)
    losses = iter([3.0, 2.0, 2.5, 1.9, 2.0, 1.95, 1.95, last_loss])
    task.trainer.evaluate = lambda pieces: next(losses)
    rates = []
    step = task.trainer.step
    task.trainer.step = lambda pieces, rate, prefetch: rates.append(rate) or step(pieces, rate, prefetch)
    schedule = replace(SCHEDULE, steps=100, validate_every=4, patience=8)
    for _ in range(2):
        progress = train(task, schedule, tmp_path)
        assert (progress.step, progress.best_step) == (22, best_step)
    assert len(rates) == 22 and max(rates[20:]) < rates[19] / 4
