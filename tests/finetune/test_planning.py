import pytest

from repotune.finetune.planning import is_clearly_better_without


@pytest.mark.parametrize(("without", "dropped", "unread"), [(1.1, False, 16), (0.99, False, 0), (0.9, True, 0)])
def test_the_lead_goes_only_for_a_clear_gain_and_stays_after_few_holes(without, dropped, unread):
    losses = iter([(1, without)] * 24)
    assert (is_clearly_better_without(losses), len([*losses])) == (dropped, unread)
