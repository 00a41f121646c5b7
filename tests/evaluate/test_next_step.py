"""A report opens with what is served, and says whether more minutes are worth it."""

from dataclasses import replace

import pytest

from repotune.evaluate.chart import gain_chart
from repotune.evaluate.curve import MOST_MEASURED_TOKENS, expected_points
from repotune.evaluate.next_step import advice, opening_sentence
from repotune.evaluate.report import RunReport, TypingSection


@pytest.fixture
def report(fitted):
    stored = RunReport.from_json(fitted.report)
    saving = {"tuned": 0.55, "base_retrieval": 0.52}
    systems = {name: replace(stored.systems[name], typing=TypingSection(share_saved=saving[name])) for name in saving}
    return replace(stored, systems=systems, serves="tuned", verdict="better")


def trained(report, **changes):
    usual = {"losses": [1.0] * 40, "best_step": 40, "seconds": 120, "passes": 0.2, "tokens": 60_000}
    return replace(report, training=report.training.model_copy(update=usual | changes))


def test_the_opening_names_what_is_served_and_its_saving(report):
    assert opening_sentence(report) == (
        "This run serves the tuned model, which saves 55.0% of the typing, against 52.0% for the untuned base."
    )
    assert "may be chance" in opening_sentence(replace(report, verdict="inconclusive"))
    assert "the untuned base, which saves 52%" in opening_sentence(replace(report, serves="base_retrieval"))
    assert "another generation" in opening_sentence(replace(report, serves_another=True))


def test_more_minutes_are_advised_only_while_training_still_gains(report):
    [longer] = advice(trained(report))
    assert "--minutes 10 " in longer
    assert advice(trained(report, best_step=20)) == []
    assert advice(trained(report, passes=3, tokens=MOST_MEASURED_TOKENS)) == []
    assert "would overfit" in advice(trained(report, ended_by="passes", best_step=20))[0]
    assert "--passes" in advice(trained(report, ended_by="passes"))[0]
    assert advice(trained(report, is_validated=False)) == advice(trained(report, passes=7.5)) == []
    assert "stopped improving" in advice(trained(report, ended_by="no_gain", best_step=20))[0]


def test_the_curve_promises_nothing_beyond_what_was_measured():
    assert expected_points(0) == 0 < expected_points(10_000) < expected_points(MOST_MEASURED_TOKENS)
    assert expected_points(100 * MOST_MEASURED_TOKENS) == expected_points(MOST_MEASURED_TOKENS)


@pytest.mark.parametrize("losses", [(2.0, 1.8, 1.9), (2.0, 2.0, 2.0), (0.0, 0.5, 0.1), (2.0, 3.0, 4.0)])
def test_the_chart_puts_the_lowest_loss_highest_and_stays_in_its_frame(report, losses):
    chart = gain_chart(trained(report, validations=list(zip((0, 20, 40), losses, strict=True))).training)
    assert [(point.x, point.label) for point in chart.points] == [(0, "0.0"), (320, "1.0"), (640, "2.0")]
    heights = [point.y for point in chart.points]
    assert all(0 <= height <= chart.height for height in heights)
    assert heights[losses.index(min(losses))] == min(heights)
