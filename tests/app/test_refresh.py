import json
import shutil

import pytest
import tiny
from safetensors.torch import load_file
from serving import running, wait_until

import repotune
from repotune.app import refreshing
from repotune.app.serving import open_service
from repotune.core.config.sections import TrainSettings
from repotune.core.corpus.document import Corpus, Document, Hole
from repotune.core.corpus.languages import Languages
from repotune.core.runs.registry import register, run_for
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.core.runs.succession import changed_parts, split_as_before
from repotune.core.runs.usage import UsageCount, UsageLog

HABIT = "".join(f"def ship_{number}(crate):\n    return zq_launch(crate)\n\n\n" for number in range(12))
CURSOR = ("def ship_99(crate):\n    return", "\n")


@pytest.fixture
def run(fitted, repo, tmp_path):
    """A copy, on a copy of the repository."""
    made = Run.open(shutil.copytree(fitted.folder, tmp_path / "app", ignore=shutil.ignore_patterns("usage.sqlite")))
    made.update(sources=[str(shutil.copytree(repo, tmp_path / "code"))])
    return made


def add_habit(run):
    path = next(document.path for document in load_corpus(run.corpus).part("train") if document.code)
    file = run.folder.with_name("code") / path
    file.write_text(f"{file.read_text()}\n\n{HABIT}")


def refresh(cli, run, *flags):
    code, out, error = cli("refresh", run.folder, "--json", "--holes", 8, *flags)
    assert code == 0, error
    return json.loads(out)


def test_a_generation_is_promoted_served_at_once_and_rolled_back(run, cli, monkeypatch):
    assert refresh(cli, run)["outcome"] == "unchanged"
    add_habit(run)
    UsageLog.of(run).add([UsageCount("2026-01-01", "python", 1, round(20 * run.record.threshold), shown=99)])
    monkeypatch.setattr(refreshing, "_held_out_loss", lambda run, *_: 1 / run.record.generation)
    with running(open_service(str(run.folder), [], repotune.Settings())) as client:

        def generation_served():
            assert client.post("/infill", json={"input_prefix": "total", "input_suffix": ""}).is_success
            return client.get("/props").json()["generation"]

        assert (refresh(cli, run, "--steps", 12)["generation"], refresh(cli, run)["outcome"]) == (2, "unchanged")
        wait_until(lambda: generation_served() == 2)
        assert client.get("/v1/models").json()["data"][0]["id"] == "app"
        new = repotune.load(run.folder)
        assert new.threshold == pytest.approx(min(0.95, run.record.threshold + 0.05))
        assert new.run.plan.layout == run.plan.layout and new.run.has_gguf
        assert refresh(cli, run, "--rollback")["generation"] == 1
        wait_until(lambda: generation_served() == 1)
    old = repotune.load(run.folder)
    prompt = old.completer.prompt(Hole.at_cursor(*CURSOR))
    assert new.completer.engine.nll(prompt, " zq_launch(") < old.completer.engine.nll(prompt, " zq_launch(") - 1
    first, second = (load_file(own.adapter / "adapter_model.safetensors") for own in (run, new.run))
    learned = [name for name in first if "lora_B" in name]  # a new adapter's start at zero
    assert all((second[name] - first[name]).norm() < first[name].norm() / 2 for name in learned)
    assert refresh(cli, run)["outcome"] == "unchanged" and cli("refresh", run.folder, "--rollback")[0] == 2


def test_a_worse_generation_is_declined(run, cli, monkeypatch):
    add_habit(run)
    monkeypatch.setattr(refreshing, "_RATE_SHARE", 50)
    done = refresh(cli, run, "--steps", 3)
    assert (done["outcome"], done["generation"]) == ("declined", 1) and done["new_loss"] > done["old_loss"]
    assert not (run.folder / "generations/2").exists() and "tried before" in refresh(cli, run)["summary"]


def test_fit_names_refresh_and_fresh_keeps_the_old_model_meanwhile(run, base, monkeypatch):
    add_habit(run)
    again = {"settings": run.record.settings, "out": run.folder}
    with pytest.raises(repotune.RepotuneError, match="repotune refresh"):
        repotune.fit(run.record.sources, **again)
    expected = repotune.load(run.folder).complete(*CURSOR).text
    monkeypatch.setattr("repotune.app.fitting.run_stage", lambda *_: 1 / 0)
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            repotune.fit(run.record.sources, fresh=True, **again)
        kept = repotune.load(run.folder)
        assert (kept.name, kept.complete(*CURSOR).text) == ("app", expected)


def test_files_keep_their_sides_and_only_new_lines_get_holes():
    texts = [tiny.source(number) for number in range(3)]
    before = Corpus((Document("a", "python", texts[0]), Document("b", "python", texts[1], split="test")))
    today = Corpus(
        (
            Document("a", "python", texts[0] + HABIT, split="test"),
            Document("b", "python", texts[1] + "x = 1\n"),
            Document("c", "python", texts[2], split="validation"),
        )
    )
    placed = split_as_before(today, before, Languages())
    assert [document.split for document in placed.documents] == ["train", "test", "validation"]
    [changed] = changed_parts(placed, before)
    [(start, end)] = changed.boilerplate
    assert start == 0 and changed.text[end:].endswith(HABIT) and changed.text[end:].count("\n") == HABIT.count("\n") + 2


@pytest.mark.parametrize("added", ["", "x = 1\n"])
def test_a_moved_file_keeps_its_side(added):
    sides = ["train", "test", "validation"]
    before = Corpus(tuple(Document(f"src/{n}", "python", tiny.source(n), split=side) for n, side in enumerate(sides)))
    today = Corpus(tuple(Document(f"lib/{n}", "python", tiny.source(n) + added) for n in range(3)))
    assert [document.split for document in split_as_before(today, before, Languages()).documents] == sides


def test_a_running_server_takes_up_a_fresh_fit_whose_counts_start_at_nothing(run, cli):
    UsageLog.of(run).add(UsageCount("2026-01-01", "python", number, 4, 10, 5, 70) for number in (1, 2))
    service = open_service(str(run.folder), [], repotune.Settings())
    with running(service):
        first, settings = service.model, run.record.settings.model_copy(update={"train": TrainSettings(steps=1)})
        repotune.fit(run.record.sources, settings, out=run.folder, fresh=True)
        wait_until(lambda: service.model is not first)
        assert service.model.run.plan.steps == 1
    assert cli("stats", run.folder)[1].splitlines()[-1].split() == ["earlier", "fits", "20", "10", "50%", "140"]


def test_a_projects_run_is_found_from_around_it_and_while_it_is_replaced(run, tmp_path):
    register(run)
    assert run_for(tmp_path) is None
    (tmp_path / ".git").mkdir()
    run.set_aside()
    run.update(evaluated=None)
    assert run_for(tmp_path).folder == run.folder


def test_in_a_file_that_is_split_within_itself_the_cuts_stay_at_their_lines():
    old = Document("a", "python", "one\ntwo\nthree\nfour\n", cuts=(8, 14))
    new = Document("a", "python", "zero\nnaught\none\ntwo\nthree\nfour\nfive\n", cuts=(5, 12))
    [placed] = split_as_before(Corpus((new,)), Corpus((old,)), Languages()).documents
    assert [placed.text[cut:].split()[0] for cut in placed.cuts] == ["three", "four"]
