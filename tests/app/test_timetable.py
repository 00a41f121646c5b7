import json
import math

import pytest

import repotune
from repotune.app.training.timetable import Timetable


@pytest.mark.parametrize(
    ("settings", "spent", "trained", "expected"),
    [
        ({}, 640, 600, 140),
        ({"train": {"minutes": 1}}, 70, 60, 80),
        ({}, 100, 600, 180),  # resumed near its end
        ({"eval": {"holes": 400}}, 640, 600, math.inf),
        ({"train": {"steps": 9}}, 640, 600, math.inf),
    ],
)
def test_all_but_training_gets_three_tenths_of_the_minutes(monkeypatch, settings, spent, trained, expected):
    clock = iter([0, spent])
    monkeypatch.setattr("repotune.app.training.timetable.monotonic", lambda: next(clock))
    assert Timetable(repotune.Settings(**settings)).seconds_to_score(trained) == expected


def test_a_fit_says_how_long_it_takes_and_scores_what_there_is_time_for(repo, base, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(Timetable, "seconds_to_score", lambda *_: 0)
    config = tmp_path / "short_prompts.yaml"
    config.write_text("prompt: {prefix_tokens: 96, suffix_tokens: 48, retrieved_tokens: 128}")
    command = ("fit", repo, "--base", base, "--minutes", "5", "--steps", "2", "-c", config, "--out", tmp_path / "run")
    code, out, err = cli(*command)
    assert code == 0 and "Expect about 6.5 minutes: 5 of training" in err and "of 20 held-out lines" in out
    report = json.loads((tmp_path / "run/report.json").read_text())
    lines = {name: scores["n"] for name, scores in report["systems"].items()}
    assert (lines["tuned"], lines["base_retrieval"], lines["base"], lines["exported"]) == (20, 20, 16, 16)
    assert "on 16 of those lines" in report["summary"] and "base" not in report["holes"][-1]["answers"]
    assert "finished already" in cli(*command)[2]
