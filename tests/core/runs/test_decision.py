import pytest
from scores import LOST, WON

from repotune.core.runs.assessment import Assessment, Contest, ServingOptions
from repotune.core.runs.decision import decide

LOWER_LOSS = Contest(tuned=1.0, rival=1.1)
GOOD = Assessment(validation_loss=LOWER_LOSS, exact_match=WON, export_exact_match=WON)


def changed(**changes):
    return GOOD.model_copy(update=changes)


@pytest.mark.parametrize(
    ("assessment", "system", "export", "said"),
    [
        (GOOD, "tuned", "tuned", "serves the tuned model of generation 1"),
        (changed(exact_match=Contest(tuned=0.5, rival=0.5)), "tuned", "tuned", "serves the tuned model"),
        (changed(exact_match=Contest(tuned=0.101, rival=0.229)), "base_retrieval", "base", "finished 10.1%"),
        (changed(validation_loss=Contest(tuned=1.1, rival=1.1)), "base_retrieval", "base", "did not lower the loss"),
        (Assessment(reply_loss=Contest(tuned=0.01, rival=0)), "base_retrieval", "base", "higher loss"),
        (Assessment(reply_loss=Contest(tuned=-0.01, rival=0)), "tuned", "tuned", "serves the tuned model"),
        (changed(export_exact_match=Contest(tuned=0, rival=0.34)), "tuned", "base", "export finished 0.0%"),
        (changed(export_ran_on=0.1), "tuned", "base", "10% of the tuned export's answers never ended"),
    ],
)
def test_what_one_generation_serves_and_why(assessment, system, export, said):
    choice = decide({1: assessment})
    assert (choice.system, choice.export) == (system, export)
    assert said in choice.reason


def test_a_test_score_can_veto_a_generation_but_never_chooses_between_two():
    best_on_the_test = changed(exact_match=Contest(tuned=0.9, rival=0.5))
    assert decide({1: best_on_the_test, 2: GOOD}).generation == 2
    after_a_veto = decide({1: GOOD, 2: changed(exact_match=LOST)})
    assert (after_a_veto.generation, after_a_veto.system) == (1, "tuned")
    assert after_a_veto.reason.startswith("Generation 2 is not served")


def test_the_base_is_served_with_the_newest_code_and_its_own_options():
    lost = changed(exact_match=LOST, tuned=ServingOptions(threshold=0.3), base=ServingOptions(threshold=0.7))
    choice = decide({1: changed(exact_match=LOST), 4: lost})
    assert (choice.generation, choice.system, choice.options.threshold) == (4, "base_retrieval", 0.7)
