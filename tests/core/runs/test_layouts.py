import json
import shutil

import gguf

import repotune
from repotune.core.config.sections import PromptSettings, Runtime
from repotune.core.prompt.formats import SPM_CONTINUOUS
from repotune.core.prompt.layout import Layout
from repotune.core.runs.layouts import continuing, layout_as_json
from repotune.core.runs.run import Run
from repotune.evaluate.systems import LocalSystems
from repotune.export.gguf_file import LAYOUT_KEY


def layout_of(name):
    return repotune.load(name).completer.builder.layout


def test_a_model_folder_is_asked_as_it_was_trained_wherever_it_lies(fitted, tmp_path):
    trained = Run.open(fitted.folder).fit.plan.layout
    assert trained.format == SPM_CONTINUOUS
    assert layout_of(shutil.copytree(fitted.folder / "model", tmp_path / "elsewhere")) == trained


def test_the_gguf_file_and_its_command_have_the_trained_layout(fitted, tmp_path, cli):
    assert "--spm-infill" in cli("export", fitted.folder / "model", "--out", tmp_path / "out")[1]
    for folder in (fitted.folder, tmp_path / "out"):
        stored = gguf.GGUFReader(folder / "model.gguf").get_field(LAYOUT_KEY).contents()
        assert json.loads(stored) == layout_as_json(Run.open(fitted.folder).fit.plan.layout) | {"order": "suffix_first"}


def test_a_run_on_a_tuned_base_trains_and_scores_it_in_that_layout(fitted, repo, quick, tmp_path):
    for _ in range(2):  # the second finds it finished, and not made with other settings
        repotune.fit(repo, quick(), base=fitted.folder, out=tmp_path / "second")
    second = Run.open(tmp_path / "second").fit
    as_scored = LocalSystems.of(second, Runtime("cpu")).completer("base", None).builder.layout
    for layout in (second.plan.layout, as_scored):
        assert layout.format == SPM_CONTINUOUS


def test_what_the_user_asks_for_beats_the_trained_layout():
    trained = Layout(SPM_CONTINUOUS, "qwen", 1, 1536, 960, 768, 8192)
    chosen = continuing(PromptSettings(lead_lines=4), trained)
    assert (chosen.order, chosen.lead_lines, chosen.whole_lead, chosen.prefix_tokens) == ("suffix_first", 4, None, None)
