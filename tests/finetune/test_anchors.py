"""Anchors hold a model that learns passages for long to its base."""

import pytest
import tiny
import torch
import transformers

import repotune
from repotune.core.config.sections import TrainSettings
from repotune.core.prompt.formats import SPM_CONTINUOUS
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.generation import Plan
from repotune.core.runs.run import Run
from repotune.finetune.anchors import Anchors
from repotune.finetune.packing import Example, pack
from repotune.finetune.planning import tokens_with_anchors, with_anchors, with_rate_for_length

HOLES = Layout(SPM_CONTINUOUS, "qwen", 1, 100, 40, 120, 512)
PASSAGES = HOLES.served_from_the_prefix()
UNSEEN = "SELECT name, count(*) FROM visits WHERE day > 7 GROUP BY name;\nint main() { return sizeof(long); }\n"


def plan_of(layout, steps):
    return Plan(
        layout=layout,
        native=False,
        taught=(),
        steps=steps,
        batch_tokens=1024,
        learning_rate=1,
        context_weight=1,
        dtype="float32",
        longest=512,
    )


@pytest.mark.parametrize(("window_tokens", "anchor_tokens"), [(2, 2), (31, 16), (190, 50)])
def test_each_tenth_window_brings_a_new_anchor_of_half_its_length_within_the_limit(window_tokens, anchor_tokens):
    anchors = Anchors(tiny.new_tokenizer(tiny.MARKERS), per_window=0.1, most_tokens=50, seed=0)
    windows = [pack([Example((7,) * window_tokens, (1,) * window_tokens)])] * 3
    drawn = [anchor for start in range(0, 99, 3) for anchor in anchors.beside(windows, range(start, start + 3))]
    assert len(drawn) == 9 and len(set(drawn)) > 5
    assert {(len(anchor.examples[0].ids), anchor.boost, anchor.is_anchor) for anchor in drawn} == {
        (anchor_tokens, 1, True)
    }


@pytest.mark.parametrize(
    ("layout", "steps", "asked", "expected"),
    [(PASSAGES, 330, None, 0), (PASSAGES, 2000, None, 0.2), (HOLES, 2000, None, 0), (PASSAGES, 2000, 0, 0)],
)
def test_a_long_fit_of_passages_gets_anchors(layout, steps, asked, expected):
    plan = plan_of(layout, steps)
    assert with_anchors(plan, TrainSettings(anchors_per_window=asked)).anchors_per_window == expected


@pytest.mark.parametrize(
    ("layout", "steps", "asked", "expected"),
    [
        (PASSAGES, 330, None, 1),
        (PASSAGES, 625, None, 0.8),
        (PASSAGES, 100_000, None, 0.5),
        (PASSAGES, 2000, 1, 1),
        (HOLES, 2000, None, 1),
    ],
)
def test_a_long_fit_of_passages_learns_more_slowly_unless_a_rate_is_given(layout, steps, asked, expected):
    plan = with_rate_for_length(plan_of(layout, steps), TrainSettings(learning_rate=asked))
    assert plan.learning_rate == pytest.approx(expected)


@pytest.mark.parametrize(("most_steps", "expected"), [(5000, 1000), (1300, 1300), (None, 1300)])
def test_anchors_take_steps_from_a_budget_of_minutes_alone(most_steps, expected):
    plan = plan_of(PASSAGES, 1300).model_copy(update={"most_steps": most_steps})
    assert with_anchors(plan, TrainSettings()).steps == expected


def test_the_estimate_of_a_long_fit_allows_for_its_anchors():
    assert tokens_with_anchors(330_000) == 330_000
    assert tokens_with_anchors(1_300_000) == pytest.approx(1_000_000)


def test_a_fit_with_anchors_learns_and_stays_nearer_its_base_on_other_code(repo, base, quick, tmp_path):
    tokenizer = Tokenizer.load(base)

    def predictions(folder):
        model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        return model(torch.tensor([tokenizer.encode(UNSEEN)])).logits[..., : tokenizer.size].log_softmax(-1)

    def divergence(anchors_per_window):
        settings = quick(train={"steps": 24, "anchors_per_window": anchors_per_window}, eval={"holes": 1})
        fit = Run.open(repotune.fit(repo, settings, base=base, out=tmp_path / str(anchors_per_window)).folder).fit
        assert fit.training.best_step > 0
        return torch.nn.functional.kl_div(predictions(fit.model), predictions(base), reduction="sum", log_target=True)

    assert divergence(0.5) < divergence(0) / 2
