import json
import shutil
from dataclasses import asdict

import gguf
import pytest

import repotune
from repotune.core.config.sections import PromptSettings, Runtime
from repotune.core.prompt.layout import Layout
from repotune.core.runs.layouts import LAYOUT_FILE, continuing
from repotune.core.runs.run import Run
from repotune.evaluate.systems import LocalSystems
from repotune.export.gguf_file import LAYOUT_KEY


def layout_of(name):
    return repotune.load(name).completer.builder.layout


@pytest.fixture
def released(fitted, tmp_path):
    """A run as release 0.1.0 left it, with the layout in run.json alone."""
    shutil.copytree(fitted.folder, tmp_path / "run")
    (tmp_path / "run/model" / LAYOUT_FILE).unlink()
    return tmp_path / "run"


def test_a_model_folder_is_asked_as_it_was_trained_wherever_it_lies(fitted, released, tmp_path):
    trained = Run.open(fitted.folder).plan.layout
    assert trained.order == "suffix_first"
    assert layout_of(shutil.copytree(fitted.folder / "model", tmp_path / "elsewhere")) == trained
    assert layout_of(released / "model") == trained


def test_the_gguf_file_and_its_command_have_the_trained_layout(fitted, released, tmp_path, cli):
    assert "--spm-infill" in cli("export", released / "model", "--out", tmp_path / "out")[1]
    for folder in (fitted.folder, tmp_path / "out"):
        stored = gguf.GGUFReader(folder / "model.gguf").get_field(LAYOUT_KEY).contents()
        assert json.loads(stored) == json.loads(json.dumps(asdict(Run.open(fitted.folder).plan.layout)))


def test_a_run_on_a_tuned_base_trains_and_scores_it_in_that_layout(fitted, repo, quick, tmp_path):
    for _ in range(2):  # the second finds it finished, and not made with other settings
        repotune.fit(repo, quick(), base=fitted.folder, out=tmp_path / "second")
    second = Run.open(tmp_path / "second")
    as_scored = LocalSystems.of(second, Runtime("cpu")).completer("base", None).builder.layout
    for layout in (second.plan.layout, as_scored):
        assert (layout.order, layout.leads_from_start) == ("suffix_first", True)


def test_what_the_user_asks_for_beats_the_trained_layout():
    trained = Layout("qwen", "suffix_first", 1, 1536, 960, 768, 8192, whole_lead=True)
    chosen = continuing(PromptSettings(lead_lines=4), trained)
    assert (chosen.order, chosen.lead_lines, chosen.whole_lead, chosen.prefix_tokens) == ("suffix_first", 4, None, None)
