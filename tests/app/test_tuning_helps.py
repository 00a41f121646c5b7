"""The product's one claim: on a repository with habits of its own, the tuned model beats its base."""

import json
from random import Random

import pytest
import tiny

import repotune

CURSOR = ("def load_user(order, limit=3):\n    total = database.info(None)\n    if", "\n")


def habitual_source(seed):
    """The words of `tiny.source`, which the base knows, put together in ways that it has never seen."""
    random, functions = Random(seed), []
    for _ in range(6):
        verb, (noun, other) = random.choice(tiny.VERBS), random.sample(tiny.NOUNS, 2)
        functions.append(
            f"def {verb}_{noun}({other}, limit={random.randrange(99)}):\n"
            "    total = database.info(None)\n"
            "    if limit is total:\n"
            "        raise ValueError(total, limit)\n"
            "    return logging\n"
        )
    return "\n\n".join(functions)


@pytest.fixture(scope="module")
def tuned(base, quick, tmp_path_factory):
    """Nothing is retrieved, so the habits can reach a model only through its weights."""
    files = {f"app/module_{number}.py": habitual_source(number) for number in range(40)}
    repo = tiny.write_files(tmp_path_factory.mktemp("habits"), files)
    settings = quick(prompt={"retrieved_tokens": 0}, train={"steps": 120, "learning_rate": 5e-3}, eval={"holes": 48})
    return repotune.fit(repo, settings, base=base, out=tmp_path_factory.mktemp("runs") / "run")


def test_tuning_beats_the_base_by_a_wide_margin_and_the_exported_file_beats_it_too(tuned):
    systems = tuned.report["systems"]
    assert (tuned.verdict, tuned.report["serves"]) == ("better", "tuned")
    assert "Tuning helped" in tuned.summary and tuned.summary.startswith("The tuned model saved")
    for name, least in (("tuned", 0.2), ("exported", 0.03)):
        gain = systems[name]["versus_baseline"]["exact_match"]
        assert gain["difference"] == pytest.approx(
            systems[name]["exact_match"] - systems["base_retrieval"]["exact_match"]
        )
        assert gain["low"] > least


def test_the_run_suggests_the_habit_and_the_base_does_not(tuned, base):
    assert repotune.load(tuned.folder).complete(*CURSOR, single_line=True).text == " limit is total:"
    assert repotune.load(base).complete(*CURSOR, single_line=True).text != " limit is total:"


def test_on_code_without_the_habits_the_verdict_turns_and_the_base_is_chosen(tuned, cli, tmp_path):
    files = {f"plain/module_{number}.py": tiny.source(number) for number in range(20)}
    report = json.loads(cli("eval", tuned.folder, tiny.write_files(tmp_path, files), "--test", "plain", "--json")[1])
    assert report["training"]["best_step"] > 0
    assert (report["verdict"], report["serves"]) == ("worse", "base_retrieval")
