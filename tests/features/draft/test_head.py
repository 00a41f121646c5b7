import shutil
from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch

import repotune
from repotune import ModelError, Settings, StorageError
from repotune.app.serving.loading import open_model
from repotune.core.config.sections import GREEDY, DraftSettings, Sampling
from repotune.core.engine.drafting import DraftPlanner
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Request
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.model.folders import model_fingerprint
from repotune.core.model.loading import load_model
from repotune.core.prompt.builder import Prompt
from repotune.features.draft.batches import Batch
from repotune.features.draft.choosing import expected_gain
from repotune.features.draft.collecting import write_passages
from repotune.features.draft.distilling import distil
from repotune.features.draft.drafter import HeadDrafter
from repotune.features.draft.dumping import DumpInputs, dump
from repotune.features.draft.head import CONTEXT, Head
from repotune.features.draft.network import HeadNetwork
from repotune.features.draft.passages import Passage
from repotune.features.draft.task import HeadTask, distillation_loss

DRAFT = {"steps": 120, "batch_positions": 512, "topk": 16, "learning_rate": 5e-3, "shard_positions": 3000}
SETTINGS = Settings(device="cpu", dtype="float32", draft=DRAFT)


@pytest.fixture(scope="module")
def folder(base, repo, tmp_path_factory):
    """This model folder has its triples and its head in it."""
    folder = shutil.copytree(base, tmp_path_factory.mktemp("headed") / "model")
    dump(str(folder), DumpInputs([repo]), None, SETTINGS.draft, SETTINGS.runtime, False)
    distil(str(folder), None, None, SETTINGS.draft, SETTINGS.runtime)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return load_model(folder, tiny.CPU, "float32")


@pytest.fixture(scope="module")
def head(folder):
    return Head.load(folder / "draft", model_fingerprint(folder))


def prompts(model):
    return [Prompt(tuple(model.tokenizer.encode(tiny.source(seed))[: 30 + seed])) for seed in range(200, 206)]


class Unchecked(DraftPlanner):
    """No draft is fed, so that every position gets a first draft token."""

    def cut(self, draft_tokens, fed):
        return []


def served_acceptance(model, drafter):
    engine = Engine(model, drafter)
    engine._planner = Unchecked()
    used = [engine.generate(Request(prompt, 100)).usage for prompt in prompts(model)]
    return sum(usage.right_at[1] for usage in used) / sum(usage.checked_at[1] for usage in used)


def test_the_loss_is_cross_entropy_and_a_kl_with_one_outcome_for_the_rest():
    ours = torch.tensor([0.5, 0.2, 0.2, 0.1])
    theirs = torch.tensor([0.6, 0.25, 0.1])
    places = torch.tensor([1, -1, 0])  # the target's second choice is outside the draft vocabulary
    divergence = 0.6 * np.log(0.6 / 0.2) + 0.1 * np.log(0.1 / 0.5) + 0.3 * np.log(0.3 / 0.3)
    for target, hard in ((3, -np.log(0.1)), (-1, 0)):
        loss = distillation_loss(ours.log(), torch.tensor(target), places, theirs.log(), 2.0)
        assert loss.item() == pytest.approx(hard + 2 * divergence, rel=1e-5)


def test_the_drafter_computes_what_was_trained_at_every_depth(model, head, monkeypatch):
    monkeypatch.setattr("repotune.features.draft.drafter.runs_in_kernel", lambda *_: False)
    monkeypatch.setattr("repotune.core.model.torch_loading.choose_dtype", lambda device: torch.float32)
    drafter = HeadDrafter(head, model, tiny.CPU)
    network = HeadNetwork.of(head, model.embeddings, model.decoder.output_rows)
    states = torch.randn(CONTEXT, 64)
    tokens = torch.randint(400, (CONTEXT + 3,))
    starts = torch.tensor([[0] * 10 + [10] * (CONTEXT - 10)])  # the row's first ten are another document's
    ahead = torch.stack([tokens[depth : depth + CONTEXT] for depth in range(3)])[:, None]
    trained = list(network.unrolled(states[None], ahead, starts, 1))
    state, _ = drafter._catch_up([0, *tokens[10:31].tolist()], list(states[10:31].numpy()))
    for depth in range(3):
        torch.testing.assert_close(torch.from_numpy(state[0]), trained[depth][0, 30].detach(), atol=1e-4, rtol=1e-4)
        state, _ = drafter._step(state, [int(tokens[31 + depth])])


def test_acceptance_while_serving_is_the_offline_figure_unless_the_states_are_wrong(model, head):
    passages = [Passage(prompt.ids, (0,) * 99) for prompt in prompts(model)]
    rows = [[triples] for triples in write_passages(Engine(model), passages, 0, 4)]
    task = HeadTask(HeadNetwork.of(head, model.embeddings, model.decoder.output_rows), torch.float32, 1)
    offline = task.acceptance([Batch.of(rows, 1)])[0]
    drafter = HeadDrafter(head, model, tiny.CPU)
    assert offline > 0.7 and len(head.record.acceptance) == 3
    assert served_acceptance(model, drafter) == pytest.approx(offline, abs=0.02)

    class BeforeTheNorm(type(model.decoder)):
        def output(self, state):
            return 30 * state, super().output(state)[1]  # as far from unit size as a real model's are

    decoder = object.__new__(BeforeTheNorm)
    vars(decoder).update(vars(model.decoder))
    assert served_acceptance(replace(model, decoder=decoder), drafter) < offline - 0.03


@pytest.mark.parametrize("sampling", [GREEDY, Sampling(temperature=1, seed=1)])
@pytest.mark.parametrize("lookup", [None, LookupDrafter()])
def test_the_text_is_that_of_plain_decoding(model, head, steady_steps, sampling, lookup):
    drafter = HeadDrafter(head, model, tiny.CPU, lookup)
    drafter.step_seconds = 0  # beside a tiny target model it would never be asked twice
    engine = Engine(model, drafter)
    depths = set()
    for prompt in prompts(model)[:3]:
        request = Request(replace(prompt, typed=b" "), 2 * CONTEXT, sampling)
        drafted = engine.generate(request)
        assert drafted.ids == Engine(model).generate(request).ids
        depths |= set(+drafted.usage.right_at)
    assert depths >= {1, 2, 3}


def test_together_they_beat_lookup(model, head, monkeypatch):
    monkeypatch.setattr(DraftPlanner, "repays", lambda *_: True)  # which would depend on this machine's timing
    lookup = served_acceptance(model, LookupDrafter())
    assert served_acceptance(model, HeadDrafter(head, model, tiny.CPU, LookupDrafter())) > lookup + 0.05


def test_a_head_refuses_another_target_model_and_is_left_off_where_it_does_not_pay(folder, model, head, tmp_path, cli):
    other = tiny.model_folder(tmp_path / "other", seed=1)
    with pytest.raises(ModelError, match="trained for other weights"):
        open_model(other, Settings(draft={"head": folder / "draft"}))
    with pytest.raises(ModelError, match="come from another model"):
        distil(str(other), folder / "triples", None, SETTINGS.draft, SETTINGS.runtime)
    with pytest.raises(StorageError, match="--fresh"):
        distil(str(folder), None, None, DraftSettings(**DRAFT | {"steps": 1}), SETTINGS.runtime)
    own = tiny.write_files(tmp_path / "own", {"checkpoints/model.safetensors": "weights"})
    with pytest.raises(StorageError, match="holds other files"):
        distil(str(folder), None, own, SETTINGS.draft, SETTINGS.runtime, fresh=True)
    assert (own / "checkpoints/model.safetensors").is_file()

    drafter = HeadDrafter(head, model, tiny.CPU)
    drafter.step_seconds = 1.0
    assert expected_gain(drafter, [0.9, 0.9], model.decoder) < 1
    Head(head.record.model_copy(update={"acceptance": [0.01]}), head.weights).save(tmp_path / "poor")
    (tmp_path / "c.yaml").write_text(f"draft: {{head: {tmp_path / 'poor'}}}")
    assert "The draft head is left off" in cli("sample", folder, "--prompt", "a", "-c", tmp_path / "c.yaml")[2]


@pytest.mark.parametrize("architecture", ["gpt2", "qwen2"])
def test_any_architecture_can_have_a_head(repo, tmp_path, cli, architecture):
    folder = tiny.model_folder(tmp_path, architecture, tie_word_embeddings=False)
    assert cli("draft", "dump", folder, "--repo", repo, "--max-docs", 3)[0] == 0
    code, out, _ = cli("draft", "train", folder, "--steps", 2)
    assert code == 0 and "at depth 3" in out
    opened = open_model(folder, Settings(draft={"use": "always"}))
    assert opened.completer.engine.generate(Request(Prompt((5, 6)), 6)).usage.checked_at[1] > 0


def test_fit_with_draft_leaves_a_head_that_the_run_is_served_with(fitted, repo, base, quick, tmp_path):
    run = shutil.copytree(fitted.folder, tmp_path / "run")
    draft = {"in_fit": True, "steps": 3, "max_docs": 4}
    settings = quick(dtype="auto", train={"steps": 80}, eval={"holes": 40}, draft=draft)
    assert len(repotune.fit(repo, settings, base=base, out=run).draft_acceptance) == 3
    written = (run / "draft/head.safetensors").stat().st_mtime_ns
    repotune.fit(repo, settings, base=base, out=run)
    assert (run / "draft/head.safetensors").stat().st_mtime_ns == written
    assert isinstance(open_model(run, Settings(draft={"use": "always"})).completer.engine.drafter, HeadDrafter)
