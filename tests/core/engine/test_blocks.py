"""Block attention: what a request has to read, and that no cache changes its answer."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest
import scripted
import tiny

from repotune.core.corpus.document import Document, Hole, line_end
from repotune.core.engine.completer import Completer, Options
from repotune.core.engine.engine import Engine
from repotune.core.engine.jobs import Job, TokenSequence
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.engine.scheduler import Scheduler, run_one
from repotune.core.model.loading import Model, load_model
from repotune.core.prompt.blocks import Block
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.formats import FORMATS, PREFIX_ONLY, PSM, SPM, SPM_CONTINUOUS
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.ownership import current_owner
from repotune.core.prompt.reading import EACH_LINE_ANEW, IN_BLOCKS, WHOLE

TOKENIZER = tiny.new_tokenizer(tiny.MARKERS)
MADE = tiny.model(rows=TOKENIZER.size, max_position_embeddings=2048)
CODEBASE = Codebase([Document(f"{number}.py", "python", tiny.source(number)) for number in range(1, 6)])
TEXT = tiny.source(0, 40)
BELOW = "\n\n\n" + tiny.source(50)
LINE_ENDS = [offset for offset in range(2500, len(TEXT)) if TEXT[offset] == "\n" and TEXT[offset - 1] != "\n"]

usual_formats = pytest.mark.parametrize("prompt_format", [PREFIX_ONLY, PSM, SPM, SPM_CONTINUOUS], ids=lambda f: f.name)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tiny.model_folder(tmp_path_factory.mktemp("model"), tokenizer=TOKENIZER, made=MADE)
    return load_model(folder, tiny.CPU, "float32")


def completer(model, prompt_format, reading=IN_BLOCKS, lead_lines=1, **options):
    engine = Engine(model, LookupDrafter(), 2048, **options)
    engine.reading = reading
    family = None if prompt_format == PREFIX_ONLY else "qwen"
    layout = Layout(prompt_format, family, lead_lines, 900, 200, 200, 2048)
    return Completer(engine, PromptBuilder(TOKENIZER, layout, CODEBASE))


def cursor(end, below=BELOW, path="own.py", text=TEXT):
    return Hole.at_cursor(text[: end - 4], below, path)


def suffix_read_again(prompt_format):
    """In PSM order the suffix attends to the prefix, so it is no block."""
    return 200 if prompt_format == PSM else 0


def num_read(asked, hole):
    usage = asked.engine.generate(asked.request(hole, Options(max_tokens=1))).usage
    return usage.prompt_tokens - usage.cached_tokens


@pytest.mark.parametrize("lead_lines", [0, 1, 6])
@pytest.mark.parametrize("prompt_format", FORMATS, ids=lambda f: f.name)
def test_blocks_are_the_start_of_the_same_tokens_and_leave_the_last_to_see_them_all(model, prompt_format, lead_lines):
    asked = completer(model, prompt_format, lead_lines=lead_lines)
    for hole in (cursor(LINE_ENDS[3]), cursor(LINE_ENDS[9], ")" + BELOW), cursor(40, ""), Hole.at_cursor("", "")):
        window = asked.window(hole)
        prompt = asked.prompt(hole, window)
        joined = tuple(token for block in prompt.blocks for token in block.ids)
        assert prompt.ids == asked.prompt(hole, replace(window, search_line=None)).ids
        assert prompt.ids[: len(joined)] == joined and len(joined) < len(prompt.ids)
        assert prompt.blocks or len(hole.text) < 100


@usual_formats
@pytest.mark.parametrize("megabytes", [0, 512])
def test_whatever_was_asked_before_the_logits_are_those_of_one_masked_pass(model, prompt_format, megabytes):
    asked = completer(model, prompt_format, cache_megabytes=megabytes, fixed_chunk=100)
    random = Random(0)
    line = 0
    for _ in range(10):
        line = max(0, line + random.choice([0, 1, 1, 1, -2, 30])) % len(LINE_ENDS)
        prompt = asked.prompt(cursor(LINE_ENDS[line], random.choice(["", ")"]) + BELOW))
        if random.random() < 0.3:  # the same tokens with full attention must not be taken for these
            asked.engine.logits(prompt.ids, 1)
        expected = tiny.logits_with_blocks(MADE, prompt.ids, prompt.blocks)[-1:]
        assert asked.engine.logits(prompt.ids, 1, prompt.blocks) == pytest.approx(expected.numpy(), abs=2e-4)
    assert not np.allclose(asked.engine.logits(prompt.ids, 1), expected, atol=1e-2)


@usual_formats
def test_a_batch_gives_what_each_request_does_alone(model, prompt_format):
    asked = completer(model, prompt_format, cache_megabytes=6)
    requests = [asked.request(cursor(end), Options(max_tokens=6)) for end in LINE_ENDS[:5] + LINE_ENDS[60:65]]
    alone = [Engine(model, context=2048).generate(request).tokens for request in requests]
    assert [generation.tokens for generation in asked.engine.generate_batch(requests)] == alone


@usual_formats
def test_a_new_line_reads_a_fraction_of_its_prompt(model, prompt_format):
    means = {}
    for reading in (IN_BLOCKS, WHOLE, EACH_LINE_ANEW):
        asked = completer(model, prompt_format, reading)
        means[reading] = np.mean([num_read(asked, cursor(end)) for end in LINE_ENDS[:25]][1:])
    assert means[IN_BLOCKS] - suffix_read_again(prompt_format) < means[EACH_LINE_ANEW] / 4
    assert means[IN_BLOCKS] < means[WHOLE] < means[EACH_LINE_ANEW] * 0.6


@usual_formats
def test_the_file_stays_cached_through_all_that_an_editor_does_around_it(model, prompt_format):
    asked = completer(model, prompt_format)
    here = cursor(LINE_ENDS[20])
    prompt = asked.prompt(here)
    [num_above] = [len(block.ids) for block in prompt.blocks if block.is_prefix]
    assert num_above > 300 and num_read(asked, here) > len(prompt.ids) - 20

    few = 100 + suffix_read_again(prompt_format)
    assert num_read(asked, cursor(LINE_ENDS[20], ")" + BELOW)) < few  # the editor has closed a bracket
    edit = line_end(BELOW, 60)
    assert num_read(asked, cursor(LINE_ENDS[20], BELOW[:edit] + "  # further down" + BELOW[edit:])) < num_above
    for elsewhere in (cursor(LINE_ENDS[120]), cursor(3000, path="other.py", text=tiny.source(77, 30))):
        assert num_read(asked, elsewhere) > num_above
        assert num_read(asked, here) < few


@usual_formats
def test_a_file_that_has_been_opened_is_not_read_again_at_its_first_key(model, prompt_format):
    asked = completer(model, prompt_format)
    run_one(asked.read_file_steps(TEXT.replace("\n", "\r\n"), "own.py"))
    shares = []
    for end in LINE_ENDS[::20]:
        [above] = [block.as_read for block in asked.prompt(cursor(end)).blocks if block.is_prefix]
        shares.append(asked.engine.caches.longest_shared(above) / len(above))
    assert np.mean(shares) > 0.8


def test_a_large_file_that_is_opened_leaves_most_of_the_caches_alone(model):
    asked = completer(model, PSM, cache_megabytes=12)
    here = cursor(LINE_ENDS[20])
    num_read(asked, here)
    run_one(asked.read_file_steps(tiny.source(3, 2000), "large.py"))
    assert num_read(asked, here) == 1


def test_in_small_caches_the_blocks_of_three_files_outlast_joined_prompts_and_what_was_read_ahead(model):
    asked = completer(model, SPM, cache_megabytes=9)
    texts = {f"own_{number}.py": tiny.source(70 + number, 60) for number in range(3)}
    places = [cursor(6000, path=path, text=text, below=f"\n# {path}") for path, text in texts.items()]
    for place, text in zip(places, texts.values(), strict=True):
        run_one(asked.read_file_steps(text, place.path))
        num_read(asked, place)
    for place in places:
        [above] = [block.as_read for block in asked.prompt(place).blocks if block.is_prefix]
        assert asked.engine.caches.longest_shared(above) == len(above) > 300


def test_no_block_of_one_key_is_there_for_another(model):
    asked = completer(model, PSM)
    counts = []
    for owner in ("first", "first", "second"):
        token = current_owner.set(owner)
        counts.append(num_read(asked, cursor(LINE_ENDS[20])))
        current_owner.reset(token)
    assert counts[0] == counts[2] > 500 and counts[1] == 1


class Joining(scripted.Scripted):
    limit = 4096
    can_join = True
    cache_bytes_per_token = 57_344  # as Qwen2.5-Coder-7B's

    def forward(self, feeds):
        for feed in feeds:
            feed.cache.ids += feed.ids
        return [None] * len(feeds)

    def join(self, target, source, start, stop):
        target.ids += source.ids[start:stop]


@pytest.mark.parametrize(("num_keys", "scale"), [(8, 1), (2, 3)])
@pytest.mark.parametrize("seed", range(6))
def test_keys_that_take_turns_in_a_full_pool_read_no_block_twice(seed, num_keys, scale):
    random = Random(seed)
    engine = Engine(Model(Joining(TOKENIZER.size, None), TOKENIZER, None), fixed_chunk=96)
    scheduler = Scheduler(interactive=True)

    def work():
        sizes = [random.randrange(100, 400), random.randrange(200, 600), 100]
        blocks = [Block((1,), (random.randrange(10**9),) * size * scale, size == sizes[1]) for size in sizes]
        sequence = TokenSequence(engine, [token for block in blocks for token in block.ids], 0, blocks=blocks)
        while sequence.num_unread_tokens:
            yield sequence
            assert sequence.num_read_tokens <= len(sequence.ids) + len(blocks)

    for _ in range(6):
        jobs = []
        for key in range(num_keys):
            token = current_owner.set(f"key {key}")
            jobs.append(Job(work()))
            scheduler.add(jobs[-1])
            current_owner.reset(token)
        while not scheduler.is_idle:
            scheduler.step()
        assert [job.outcome.exception() for job in jobs] == [None] * num_keys
