import pytest

from repotune.evaluate.calibration import blend_hurts

MIXED = [-0.4, -0.3, 1.5, -0.2, -0.1, 0.1]


@pytest.mark.parametrize(
    ("rises", "hurts"),
    [([], False), (MIXED, False), ([0.9, 1.1, 1.5, 0.8, 1.0, 1.2], True), (MIXED * 6, True), ([-0.01] * 40, False)],
)
def test_the_blend_goes_only_on_many_lines_or_a_clear_loss(rises, hurts):
    assert blend_hurts([5 + rise for rise in rises], [5] * len(rises)) == hurts
