import json

import numpy as np
import pytest
import tiny
import torch
import transformers

from repotune import CorpusError, Settings, StorageError
from repotune.core.config.sections import DraftSettings, Runtime
from repotune.core.model.decoders.eager import EagerDecoder
from repotune.core.prompt.chat import ChatFormat, Message
from repotune.features.draft.collecting import CHUNK
from repotune.features.draft.dumping import DumpInputs, dump
from repotune.features.draft.triples import Shard, TripleWriter

TOKENIZER = tiny.new_tokenizer(["<|im_start|>", "<|im_end|>"], chat_template=tiny.CHAT_TEMPLATE)
COMPLETIONS = [tiny.source(0, 1), "no", tiny.source(1, 4), tiny.source(2, 2), tiny.source(3, 1), tiny.source(4, 1)]
RECORDS = [
    {"messages": [{"role": "user", "content": f"task {number}"}], "completion": completion}
    for number, completion in enumerate(COMPLETIONS)
]


@pytest.fixture(scope="module")
def target_model(tmp_path_factory):
    return tiny.model_folder(tmp_path_factory.mktemp("target"), tokenizer=TOKENIZER, max_position_embeddings=1024)


@pytest.fixture
def chats(tmp_path):
    return tiny.write_files(tmp_path, {"chats.jsonl": "\n".join(map(json.dumps, RECORDS))}) / "chats.jsonl"


def run(target_model, chats, out, resume=False, **draft):
    settings = Settings(device="cpu", dtype="float32", draft={"topk": 8} | draft)
    return dump(str(target_model), DumpInputs(globs=[str(chats)]), out, settings.draft, settings.runtime, resume)[1]


def arrays(folder):
    return {file.name: dict(np.load(file)) for file in sorted(folder.glob("triples-*.npz"))}


def hiddens_of(stored):
    return torch.from_numpy(stored["hiddens"]).view(torch.bfloat16).float()


def assert_is_the_targets(target_model, stored, number, prompt):
    """Read the arrays as their format describes them, and check them against transformers."""
    start, end = stored["doc_bounds"][number]
    tokens = stored["tokens"][start + 2 * number : end + 2 * number + 2].tolist()
    assert tokens[0] == prompt[-1]
    with torch.no_grad():
        model = transformers.AutoModelForCausalLM.from_pretrained(target_model)
        whole = model(torch.tensor([[*prompt, *tokens[1:]]]), output_hidden_states=True)
    hiddens = hiddens_of(stored)[start:end]
    torch.testing.assert_close(hiddens, whole.hidden_states[-1][0, len(prompt) - 1 : -2], atol=1e-3, rtol=1e-2)
    expected = whole.logits[0, len(prompt) : -1].log_softmax(-1)
    ids = torch.from_numpy(stored["topk_ids"][start:end].astype(float))
    best = torch.from_numpy(stored["topk_lp"][start:end].astype(float))
    torch.testing.assert_close(best.float(), expected.topk(8).values, atol=5e-3, rtol=0)
    torch.testing.assert_close(best.float(), expected.gather(1, ids.long()), atol=5e-3, rtol=0)
    return tokens[1:]


def prompt_of(record):
    return ChatFormat(TOKENIZER).prompt([Message(**message) for message in record["messages"]], 999).ids


def test_the_arrays_line_up_across_documents(target_model, chats, tmp_path):
    run(target_model, chats, tmp_path / "out", max_docs=4, max_positions_per_doc=CHUNK + 20)
    [stored] = arrays(tmp_path / "out").values()
    kinds = {"hiddens": "uint16", "tokens": "uint32", "topk_ids": "uint32", "topk_lp": "float16", "doc_bounds": "int64"}
    assert {name: array.dtype for name, array in stored.items()} == kinds
    assert len(stored["tokens"]) == len(stored["hiddens"]) + 2 * 4
    for number, record in enumerate([RECORDS[0], *RECORDS[2:5]]):  # the second is too short
        whole = [*TOKENIZER.encode(record["completion"]), TOKENIZER.id_of("<|im_end|>")]
        assert assert_is_the_targets(target_model, stored, number, prompt_of(record)) == whole[: CHUNK + 21]
    mapped = Shard.open(tmp_path / "out/triples-0000.npz")
    assert all(np.array_equal(getattr(mapped, name), array) for name, array in stored.items())


def test_the_target_model_can_write_the_completions_itself(target_model, chats, tmp_path):
    run(target_model, chats, tmp_path / "out", self_written=True, max_positions_per_doc=30)
    [stored] = arrays(tmp_path / "out").values()
    written = assert_is_the_targets(target_model, stored, 1, prompt_of(RECORDS[2]))
    start, end = stored["doc_bounds"][1]
    assert written[1:] == stored["topk_ids"][start:end, 0].tolist()


@pytest.mark.parametrize("self_written", [False, True])
def test_a_resumed_dump_equals_an_unbroken_one(target_model, chats, tmp_path, monkeypatch, self_written):
    options = {"shard_positions": 50, "max_positions_per_doc": 30, "self_written": self_written}
    run(target_model, chats, tmp_path / "whole", **options)
    add = TripleWriter.add
    forward = EagerDecoder.forward_with_states
    fed = []

    def recording_forward(decoder, feeds):
        fed.append(feeds)
        return forward(decoder, feeds)

    def stop_at_the_fourth(writer, triples):
        if writer.passages == 3:
            with writer._journal.open("ab") as handle:
                handle.write(b"\x93NUMPY")  # as a kill in the middle of a write leaves it
            raise KeyboardInterrupt
        add(writer, triples)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TripleWriter, "add", stop_at_the_fourth)
        run(target_model, chats, tmp_path / "broken", **options)
    monkeypatch.setattr(EagerDecoder, "forward_with_states", recording_forward)
    run(target_model, chats, tmp_path / "broken", resume=True, **options)
    np.testing.assert_equal(arrays(tmp_path / "broken"), arrays(tmp_path / "whole"))
    assert len(arrays(tmp_path / "whole")) == 3
    assert self_written or len(fed) == 2  # one document was in the journal, and two in a shard


def test_triples_are_never_mixed_or_overwritten(target_model, chats, tmp_path):
    out = tmp_path / "out"
    run(target_model, chats, out)
    with pytest.raises(StorageError, match="--resume"):
        run(target_model, chats, out)
    with pytest.raises(StorageError, match="`topk` was 8 and is now 4"):
        run(target_model, chats, out, resume=True, topk=4)
    with pytest.raises(StorageError, match="the model has changed"):
        run(tiny.model_folder(tmp_path / "other", tokenizer=TOKENIZER, seed=1), chats, out, resume=True)
    chats.write_text(chats.read_text().replace("task 3", "task 7"))
    with pytest.raises(StorageError, match="the corpus has changed"):
        run(target_model, chats, out, resume=True)


def test_bad_input_is_named_before_any_work(target_model, chats, tmp_path, cli):
    with pytest.raises(CorpusError, match="No file matches"):
        run(target_model, tmp_path / "*.json", tmp_path / "out")
    code, _, log = cli("draft", "dump", target_model, "--corpus-glob", tmp_path / "*.jsonl", "--out", tmp_path / "fine")
    assert code == 0 and "MB of disk" in log
    chats.write_text(chats.read_text() + '\n{"messages": [{"role": "user", "content": "?"}]}')
    with pytest.raises(CorpusError, match=r"chats\.jsonl, line 7 has no `completion`"):
        run(target_model, chats, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("architecture", "bits"), [("llama", 4), ("qwen2", None), ("qwen3", 8)])
def test_mlx_writes_the_same_shards(chats, tmp_path, architecture, bits):
    utils = pytest.importorskip("mlx_lm.utils")
    shape = {"rope_parameters": {"rope_type": "default", "rope_theta": 300.0}, "tie_word_embeddings": bits is not None}
    floating = quantised = tiny.model_folder(
        tmp_path / "float", architecture, TOKENIZER, intermediate_size=128, head_dim=16, **shape
    )
    if bits:
        model, config = utils.quantize_model(*utils.load_model(floating), 32, bits)
        quantised = tmp_path / "quantised"
        utils.save_model(quantised, model)
        utils.save_config(config, quantised / "config.json")
        TOKENIZER.save(quantised)
    run(floating, chats, tmp_path / "torch", max_docs=2)
    made = dump(
        str(quantised),
        DumpInputs(globs=[str(chats)]),
        tmp_path / "mlx",
        DraftSettings(trunk="mlx", topk=8, max_docs=2),
        Runtime(),
        False,
    )
    assert made[1].settings["dtype"] == f"mlx {bits or 8}-bit"
    [ours] = arrays(tmp_path / "mlx").values()
    [theirs] = arrays(tmp_path / "torch").values()
    assert {name: (array.dtype, array.shape) for name, array in ours.items()} == {
        name: (array.dtype, array.shape) for name, array in theirs.items()
    }
    assert np.array_equal(ours["tokens"], theirs["tokens"]) and np.array_equal(ours["doc_bounds"], theirs["doc_bounds"])
    error = (hiddens_of(ours) - hiddens_of(theirs)).norm() / hiddens_of(theirs).norm()
    assert error < (0.35 if bits == 4 else 0.03)
    assert np.abs(ours["topk_lp"] - theirs["topk_lp"]).mean() < (0.2 if bits == 4 else 0.02)
