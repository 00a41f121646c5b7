from collections import Counter
from random import Random

import numpy as np
import pytest
import scripted
import tiny
import torch

from repotune import ModelError
from repotune.core.config.sections import GREEDY, Sampling
from repotune.core.engine.drafting import LONGEST_DRAFT, DraftPlanner, DraftRequest, DraftToken
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Request
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.engine.sampler import Sampler
from repotune.core.engine.scheduler import run_one
from repotune.core.engine.writer import TextWriter
from repotune.core.model.loading import load_model
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.segment import GAP, Segment
from repotune.core.prompt.context.stored import load_index, save_index

pytestmark = pytest.mark.usefixtures("steady_steps")

TOKENIZER = tiny.new_tokenizer(tiny.MARKERS)


@pytest.fixture(scope="module")
def model(base):
    return load_model(base, tiny.CPU, "float32")


def prompt(seed, tokens=60):
    return Prompt(tuple(TOKENIZER.encode(tiny.source(seed))[:tokens]))


class Knowing:
    """A drafter that copies the true continuation and spoils a share of the tokens."""

    longest = LONGEST_DRAFT

    def __init__(self, ids, wrong_share):
        self.ids = ids
        self.wrong_share = wrong_share
        self.random = Random(0)

    def draft(self, request):
        true = self.ids[len(request.ids) :][: request.limit]
        spoiled = [(token + 1) % 400 if self.random.random() < self.wrong_share else token for token in true]
        # Each is of a new kind, so none is ever distrusted.
        return [DraftToken(token, kind=self.random.random(), prior=0.99) for token in spoiled]


def test_greedy_decoding_is_transformers(base, model):
    import transformers

    reference = transformers.AutoModelForCausalLM.from_pretrained(base)
    ids = prompt(0).ids
    expected = reference.generate(torch.tensor([ids]), max_new_tokens=40, do_sample=False)[0].tolist()
    assert Engine(model).generate(Request(Prompt(ids), 40)).ids == expected


@pytest.mark.parametrize("sampling", [GREEDY, Sampling(temperature=1.2, top_p=0.9, repetition_penalty=1.1, seed=3)])
@pytest.mark.parametrize("wrong_share", [0, 0.5, 1])
def test_drafts_never_change_the_text(model, sampling, wrong_share):
    request = Request(prompt(1), 60, sampling)
    plain = Engine(model).generate(request)
    drafted = Engine(model, Knowing(plain.ids, wrong_share)).generate(request)
    assert (drafted.tokens, drafted.reason) == (plain.tokens, plain.reason)
    assert drafted.usage.drafted > 20
    assert (drafted.usage.accepted == 0) == (wrong_share == 1)
    assert drafted.usage.steps + drafted.usage.accepted >= plain.usage.steps
    assert wrong_share or drafted.usage.steps < plain.usage.steps / 3


@pytest.mark.parametrize("wrong_share", [0, 0.5, 1])
def test_sampled_frequencies_match_the_models_with_drafts(model, wrong_share):
    start = Prompt(tuple(TOKENIZER.encode("import logging\n\n\ndef")))
    likeliest = Engine(model).generate(Request(start, 3)).ids
    engine = Engine(model, Knowing(likeliest, wrong_share))
    answers = [engine.generate(Request(start, 3, Sampling(temperature=1, seed=seed))) for seed in range(500)]
    expected = torch.tensor(engine.logits(start.ids, 1)[0]).softmax(0)
    counts = Counter(answer.tokens[0] for answer in answers if answer.tokens)
    assert sum(answer.usage.drafted for answer in answers) > 400
    assert expected.max() < 0.8  # or there would be little to check
    assert max(abs(counts[token] / 500 - chance) for token, chance in enumerate(expected.tolist())) < 0.06


def test_an_accepted_draft_is_cut_at_its_end_token():
    class Fixed:
        longest = LONGEST_DRAFT

        def draft(self, request):
            return [DraftToken(token, prior=1) for token in (4, 0, 9, 9)]

    engine = scripted.reciting(TOKENIZER, 2, [4, 0, 9, 9], Fixed())
    for _ in range(2):  # the first step of all is timed before anything is drafted
        generation = engine.generate(Request(Prompt((7, 8)), 10))
        assert (generation.tokens, generation.reason) == ([4], "stop")
    assert generation.usage.accepted == 1


@pytest.mark.parametrize("marker", tiny.MARKERS)
def test_a_marker_or_separator_stops_generation(marker):
    generation = scripted.reciting(TOKENIZER, 1, [50, TOKENIZER.id_of(marker), 51]).generate(Request(Prompt((7,)), 10))
    assert (generation.tokens, generation.reason) == ([50], "stop")


@pytest.mark.parametrize(("stops", "expected"), [((), 's = "雪🙂"\nUse\nUser: x'), (["\nUser:"], 's = "雪🙂"\nUse')])
def test_streamed_text_only_grows_and_has_whole_characters(stops, expected):
    tokens = [TOKENIZER.exactly(bytes([byte]))[0] for byte in 's = "雪🙂"\nUse\nUser: x'.encode()]
    writer = TextWriter(Prompt((7,)), 99, GREEDY, stops)
    engine = scripted.reciting(TOKENIZER, 1, tokens)
    texts = [writer.answer(generation).text for generation in engine.stream(writer.request)]
    assert texts[-1] == expected
    assert all(expected.startswith(text) for text in texts)
    assert len(set(texts)) > 8


def test_a_batch_writes_what_each_would_alone_and_reads_a_shared_start_once(model):
    requests = [Request(prompt(2, tokens), 20) for tokens in (200, 230, 260)] + [Request(prompt(3), 5)] * 8
    together = Engine(model).generate_batch(requests)
    assert [generation.tokens for generation in together] == [
        Engine(model).generate(request).tokens for request in requests
    ]
    assert [generation.usage.cached_tokens for generation in together[:3]] == [0, 199, 229]


def test_a_few_files_stay_cached_within_the_memory_limit(model):
    engine = Engine(model, cache_megabytes=1)
    assert engine.caches.size == 2  # of 512 tokens at 1 kB each

    def cached(seed):
        return engine.generate(Request(prompt(seed, 300), 1)).usage.cached_tokens > 200

    assert [cached(seed) for seed in (0, 1, 0, 1, 2, 1, 0)] == [False, False, True, True, False, True, False]


def test_guesses_push_no_prompt_out_but_the_last_guess(model):
    engine = Engine(model, cache_megabytes=2)  # four caches of 512 tokens
    requests = [Request(prompt(seed, 300), 8) for seed in range(3)]
    first = [engine.generate(request) for request in requests]
    for seed in range(10, 20):
        run_one(engine.read_ahead_steps(prompt(seed, 300).ids))
    again = [engine.generate(request) for request in requests]
    assert [generation.tokens for generation in again] == [generation.tokens for generation in first]
    assert [generation.usage.cached_tokens for generation in again] == [299] * 3


def test_a_prompt_that_cannot_fit_is_refused(model):
    with pytest.raises(ModelError, match="Shorten"):
        Engine(model).generate(Request(Prompt((5,) * 512), 1))
    assert Engine(model, LookupDrafter()).generate(Request(Prompt((5,) * 505), 99)).usage.written_tokens <= 7


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, [0.5, 0.3, 0.15, 0.05]), ({"top_k": 2}, [0.625, 0.375, 0, 0]), ({"top_p": 0.9}, [0.526, 0.316, 0.158, 0])],
)
def test_the_sampler_draws_from_the_right_tokens(settings, expected):
    sampler = Sampler(Sampling(temperature=1, seed=0, **settings))
    logits = np.log([0.5, 0.3, 0.15, 0.05])
    drawn = np.bincount([sampler.choose(logits, []) for _ in range(4000)], minlength=4) / 4000
    assert drawn == pytest.approx(expected, abs=0.025)
    assert Sampler(Sampling(repetition_penalty=3)).choose(logits, [0]) == 1


@pytest.mark.parametrize(
    ("price", "right_share", "lengths"), [(0.02, 0.95, {15}), (0.02, 0.0, {0}), (1.0, 0.95, {0}), (0.2, 0.6, {1, 2, 3})]
)
def test_the_draft_length_follows_measured_cost_and_acceptance(price, right_share, lengths):
    planner = DraftPlanner()
    draft_token = DraftToken(1)
    for trial in range(600):
        width = 1 + trial % 8
        is_right = trial % 20 < right_share * 20
        planner.saw_step(width, 1 + price * (width - 1))
        planner.saw_token(draft_token, 1 if is_right else 2)
    assert len(planner.cut([draft_token] * 15, 1)) in lengths


def test_lookup_drafts_from_the_prompt_the_suffix_and_other_files(tmp_path):
    files = [np.array([GAP, *ids], np.int32) for ids in ([1, 2, 3, 4, 5], [1, 2, 3, 4, 5], [9, 3, 7, 8])]
    segment = Segment.build(TOKENIZER, ["a.py", "twin.py", "b.py"], files)
    save_index(RepoIndex.over(TOKENIZER, segment, {"a.py": "a", "twin.py": "a"}), TOKENIZER, tmp_path / "index")
    index = load_index(tmp_path / "index", TOKENIZER)[0]

    def draft(ids, **options):
        return [
            draft_token.token for draft_token in LookupDrafter().draft(DraftRequest(ids, 2, index=index, **options))
        ]

    assert draft([20, 21, 22, 23, 30, 21, 40, 41, 20, 21]) == [22, 23]
    assert draft([20], suffix=[20, 25, 26]) == [25, 26]
    assert draft([1, 2, 3]) == [4, 5]
    assert draft([1, 2, 3], path="a.py") == draft([1, 2, 3], first=[7]) == [7, 8]
    assert draft([99]) == []


def test_a_line_end_counts_once_however_it_is_spelled():
    tokenizer = tiny.new_tokenizer(pattern="qwen2")
    [bare] = tokenizer.encode(")")
    [merged] = tokenizer.encode(")\n")
    engine = scripted.reciting(tokenizer, 1, [bare])
    forward = engine.model.decoder.forward

    def torn(feeds):
        [logits] = forward(feeds)
        logits[:, merged] = logits[:, bare] - 0.1
        return [logits]

    engine.model.decoder.forward = torn
    assert engine.generate(Request(Prompt((7,)), 5)).probability(1) > 0.99
    assert engine.nll(Prompt((7,)), ")") < 0.01
