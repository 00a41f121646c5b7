from collections import Counter
from itertools import chain

import numpy as np
import pytest
import tiny
from scripted import believing

from repotune.core.corpus.document import Corpus, Document, Hole
from repotune.core.corpus.languages import Languages
from repotune.evaluate.holes import choose_holes, choose_passages
from repotune.evaluate.scoring import Answer, answer_holes, summarize
from repotune.evaluate.verdict import bootstrap, compare


def answers(right, file_of=lambda number: number % 20):
    return [
        Answer(Hole("ab", 0, 2, f"{file_of(number)}.py"), "ab" if is_right else "ax", 0.5, 1, 1, True)
        for number, is_right in enumerate(right)
    ]


def test_the_verdict_can_say_yes_no_and_maybe():
    half = answers(number < 200 for number in range(400))
    most = answers(number < 260 for number in range(400))
    assert compare(most, half).outcome == "better"
    assert compare(most, half).exact_match.difference == pytest.approx(0.15)
    assert compare(half, most).outcome == "worse"
    assert compare(half, half).outcome == compare(most[200:202], half[200:202]).outcome == "inconclusive"


def test_a_gain_that_lies_in_one_file_is_not_believed():
    def file_of(number):
        return number // 20

    ours = answers((file_of(number) == 0 for number in range(400)), file_of)
    theirs = answers([False] * 400, file_of)
    assert compare(ours, theirs).outcome == "inconclusive"


@pytest.mark.parametrize("files", [5, 8, 20])
def test_chance_passes_for_a_difference_once_in_twenty_however_few_the_files(files):
    noise = np.random.default_rng(0).normal(0, 0.1, (600, files))
    intervals = [bootstrap(gains, list(map(str, range(files)))) for gains in noise]
    assert 0.03 < np.mean([interval.low > 0 or interval.high < 0 for interval in intervals]) < 0.08


def test_holes_are_fixed_distinct_and_spread_over_files():
    documents = [
        Document(f"{number}.py", "python", tiny.source(number, 200 if number == 0 else 6)) for number in range(25)
    ]
    clusters = choose_holes(documents, Languages(), 200, 0)
    holes = list(chain(*clusters))
    headline = [hole for hole in holes if hole.kind == "rest_of_line"]
    assert clusters == choose_holes(documents, Languages(), 200, 0)
    assert len({(hole.path, hole.end) for hole in headline}) == len(headline) == 200
    assert all(hole.middle.strip() for hole in headline)
    assert max(Counter(hole.path for hole in headline).values()) <= 12
    assert len({hole.kind for hole in holes}) == 7
    assert len({cluster[0].path for cluster in clusters[:20]}) == 20


def test_scores():
    holes = [Hole(text, 4, len(text) - 1, "a.py", "python", "rest_of_line") for text in ("x = f(1\n", "x = f(12)\n")]
    scores = summarize(answer_holes("test", believing("x = f(1"), [holes], Languages()))
    assert (scores.n, scores.exact_match, scores.edit_similarity) == (2, 0.5, pytest.approx((1 + 3 / 5) / 2))
    assert scores.parse_rate == 0  # only the second file parsed to begin with
    assert scores.middle_perplexity > 2


def test_passages_are_whole_lines_of_the_held_out_part_and_files_take_turns():
    texts = ["".join(tiny.source(10 * file + part) for part in range(10)) for file in range(6)]
    cuts = [text.index("\n", len(text) // 2) + 1 for text in texts]
    corpus = Corpus(tuple(Document(f"{n}.py", "python", texts[n], cuts=(cut, cut)) for n, cut in enumerate(cuts)))
    passages = choose_passages(corpus.part("test"), Languages(), 6, 0)
    assert sorted(passage.path for passage in passages) == [f"{n}.py" for n in range(6)]
    for passage in passages:
        assert passage.start >= cuts[int(passage.path[0])] and passage.suffix.startswith("\n")
        assert not passage.prefix.rpartition("\n")[2].strip()
        assert 490 < len(passage.middle) < 600 or not passage.suffix.strip()
