import numpy as np
import pytest
import tiny

from repotune.core.config.sections import GREEDY, Sampling
from repotune.core.corpus.document import Document, Hole
from repotune.core.engine.completer import Completer, Options
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import processors_for
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.engine.processors import process
from repotune.core.model.loading import load_model
from repotune.core.prompt.builder import Prompt, PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.formats import PREFIX_ONLY
from repotune.core.prompt.layout import Layout

ABOVE = "def ship_parcel(route):\n    total = database.fetch(route, user_1)\n"
HABIT = "    zq_courier.dispatch(total, 77)\n"
FILES = [Document(f"{number}.py", "python", tiny.source(number, 2) + ABOVE + HABIT) for number in range(6)]


@pytest.fixture(scope="module")
def model(base):
    return load_model(base, tiny.CPU, "float32")


def completer(model, blend=True, drafter=None):
    """Nothing is retrieved into the prompt, so only the counts know the habit."""
    layout = Layout(PREFIX_ONLY, None, 1, 128, 0, 0, 512, blend=blend)
    return Completer(Engine(model, drafter), PromptBuilder(model.tokenizer, layout, Codebase(FILES)))


@pytest.mark.parametrize("typed", ["    zq", "    zq_cou", "    zq_courier."])
def test_the_counts_finish_a_name_that_the_model_has_never_seen(undecided, typed):
    model = load_model(undecided, tiny.CPU, "float32")
    asked = (ABOVE + typed, "\n", "new.py", Options(scope="line"))
    assert typed + completer(model).complete(*asked).text == HABIT.rstrip()
    assert typed + completer(model, blend=False).complete(*asked).text != HABIT.rstrip()


@pytest.mark.parametrize("sampling", [GREEDY, Sampling(temperature=1, seed=3)])
def test_drafts_change_nothing_that_is_blended(model, steady_steps, sampling):
    drafter = LookupDrafter()
    asked = ("import logging\n\n\ndef ship_", "\n", "new.py", Options(sampling=sampling))
    plain = completer(model).complete(*asked)
    drafted = completer(model, drafter=drafter).complete(*asked)
    assert drafted.usage.accepted and "\n" in plain.text
    assert (drafted.text, drafted.confidence) == (plain.text, pytest.approx(plain.confidence, rel=1e-3))


def test_a_line_end_that_nobody_favours_keeps_a_chance(model):
    blending = completer(model)
    engine = blending.engine
    hole = Hole.at_cursor(ABOVE + "    zq_cou", "\n", "new.py")
    window = blending.window(hole)
    prompt = Prompt(blending.prompt(hole, window).ids)
    logits = np.zeros(engine.tokenizer.size, np.float32)
    logits[engine.endings.line_array] = -5
    processors = processors_for(prompt, window.counter, engine.tokenizer, engine.endings)
    blended = process(processors, logits, prompt.ids)
    assert np.isfinite(blended[engine.endings.line_array]).all()
