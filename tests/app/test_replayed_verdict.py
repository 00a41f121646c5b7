"""`fit`, `eval` and `refresh` on a repository whose newest commits are held out."""

import json
import re
import shutil

import pytest
import tiny
from scores import let_tuning_win

import repotune
from repotune.app.training import wiring
from repotune.core.corpus.languages import Languages
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.features.edits.history import EditHistory
from repotune.finetune.source import StreamSetup, open_streams


@pytest.fixture(scope="module")
def made(base, quick, tmp_path_factory):
    root = tmp_path_factory.mktemp("grown")
    names = tiny.grown(root, commits=52)
    fitted = repotune.fit(root, quick(eval={"holes": 12}), base=base, out=tmp_path_factory.mktemp("runs") / "run")
    let_tuning_win(fitted.folder)
    return root, names, fitted


def commits_in(text):
    return {int(number) for number in re.findall(r"(?:mark|step)_(\d+)_", text)}


def test_the_verdict_is_on_the_commits_after_the_cut_off(made):
    _, names, fitted = made
    report = fitted.report
    assert (report["cut_off"], report["commits"], report["systems"]["tuned"]["n"]) == (names[2], 6, 12)
    assert {hole["commit"] for hole in report["holes"]} <= set(names[13:])
    assert "12 held-out lines in 6 later commits" in fitted.summary
    assert "in commits that training never saw" in (fitted.folder / "report.html").read_text()


def test_training_reads_nothing_after_the_cut_off_and_validation_nothing_of_the_test(made):
    generation = Run.open(made[2].folder).served
    tokenizer = Tokenizer.load(generation.model)
    sources = wiring.stored_sources(generation)
    builder = PromptBuilder(tokenizer, generation.plan.layout, Codebase(sources[0].corpus.part("train")))
    streams = open_streams(sources, StreamSetup(None, builder, Languages(), 1, 0))

    def commits_read(stream):
        examples = [example for position in range(stream.windows_per_pass) for example in stream.examples(position)]
        return commits_in("".join(tokenizer.decode(example.ids) for example in examples))

    assert commits_read(streams.train) == {0, 1}
    assert set(range(2, 12)) <= commits_read(streams.validation) <= set(range(12))


def test_the_run_serves_todays_code_and_is_scored_again_without_its_repository(made, cli, tmp_path):
    root, _, fitted = made
    model = repotune.load(fitted.folder)
    assert "mark_51_3" in model.index.text_of("app/module_3.py", model.completer.engine.tokenizer)
    copy = shutil.copytree(fitted.folder, tmp_path / "run")
    hidden = root.rename(tmp_path / "hidden")
    try:
        report = json.loads(cli("eval", copy, "--holes", 14, "--json")[1])
    finally:
        hidden.rename(root)
    assert (report["systems"]["tuned"]["n"], report["commits"]) == (14, 7)


def test_scan_says_what_is_held_out(made, cli):
    root, names, _ = made
    assert (
        f"as of commit {names[2][:8]}; after it, 10 commits with new code validate and 40 test" in cli("scan", root)[1]
    )
    listing = json.loads(cli("scan", root, "--json")[1])
    assert listing["held_out_commits"] == {"validation": names[3:13], "test": names[13:]}
    assert {file["split"] for file in listing["files"]} == {"train"}


def test_final_learns_the_held_out_commits(made, base, quick, tmp_path):
    root, _, fitted = made
    copy = shutil.copytree(fitted.folder, tmp_path / "run")
    final = repotune.fit(root, quick(eval={"holes": 12}, final=True), base=base, out=copy).final
    learned = load_corpus(Run.open(final).served.corpus).part("train")
    assert commits_in("".join(document.text for document in learned)) == set(range(52))


def test_a_refresh_moves_the_cut_off_and_waits_if_the_history_has_gone(made, cli, tmp_path):
    root, names, fitted = made
    run = shutil.copytree(fitted.folder, tmp_path / "run")
    clone = shutil.copytree(root, tmp_path / "clone")
    Run.open(run).served.update(sources=[str(clone)])
    assert json.loads(cli("refresh", run, "--json")[1])["outcome"] == "unchanged"

    for number in range(3):
        tiny.commit(clone, {f"app/new_{number}.py": tiny.source(90 + number, 1)})
    _, out, err = cli("refresh", run, "--steps", 2, "--holes", 3, "--json")
    assert json.loads(out)["outcome"] in ("promoted", "declined")
    assert "Training files with new code: 6." in err

    tiny.git(clone, "checkout", "-q", names[5])
    assert "cut-off cannot move" in cli("refresh", run)[1]


def test_next_edits_keep_to_the_same_commits(made, base, quick, tmp_path):
    root, names, _ = made
    repotune.fit(root, quick(edits={"learn": True}, eval={"edits": 2}), base=base, out=tmp_path / "run")
    commits = EditHistory.load(Run.open(tmp_path / "run").lineage[0].history).commits
    sides = {side: {commit.name for commit in own} for side, own in commits.items()}
    assert sides == {"train": set(names[1:3]), "validation": set(names[3:13]), "test": set(names[13:])}
