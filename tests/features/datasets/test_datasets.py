import json
from functools import partial
from random import Random

import pyarrow
import pytest
import tiny
from pyarrow import parquet
from scores import let_tuning_win

import repotune
from repotune import CorpusError, Settings, StorageError
from repotune.app.serving.loading import open_conversation
from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.data_files import data_files_of
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.records import Record
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.chat import ChatFormat, Message
from repotune.core.prompt.formats import PSM
from repotune.core.prompt.layout import Layout
from repotune.core.runs.run import Run
from repotune.core.storage import Format
from repotune.features.datasets.rows import DatasetRow
from repotune.features.datasets.stream import RowStream
from repotune.features.datasets.tables import Tables
from repotune.finetune.stream import MixedStream

TOKENIZER = tiny.new_tokenizer([*tiny.MARKERS, "<|im_start|>", "<|im_end|>"], chat_template=tiny.CHAT_TEMPLATE)
KEY = "sk-" + "a8F3kZ9qLm2Xc7Vb1Nw5Rt6Y"


def hole(seed, functions=1):
    text = tiny.source(seed, functions)
    start = text.index("database")
    return {
        "prefix": text[:start],
        "middle": text[start : start + 14],
        "suffix": text[start + 14 :],
        "file_name": "a.py",
    }


def chat(seed):
    turns = [("user", f"load {tiny.NOUNS[seed % 11]} {seed}"), ("assistant", "return total")]
    return {"messages": [{"role": role, "content": content} for role, content in turns]}


def jsonl(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def stream(rows, limit=400, context_weight=0.0, **settings):
    parsed = [DatasetRow.of(Record.of("here", row), Languages()) for row in rows]
    builder = PromptBuilder(TOKENIZER, Layout(PSM, "qwen", 0, 64, 16, 0, limit))
    chosen = Settings(**settings)
    return RowStream(lambda random: parsed, len(parsed), builder, chosen.dataset, 0.4, context_weight, chosen.seed)


def supervised(example):
    return TOKENIZER.decode(token for token, weight in zip(example.ids, example.weights, strict=True) if weight)


def test_a_row_is_laid_out_whole_with_loss_on_the_middle_and_its_end():
    row = hole(0)
    [example] = stream([row]).examples(0)
    laid = "<|fim_prefix|>{prefix}<|fim_suffix|>{suffix}<|fim_middle|>{middle}<|endoftext|>".format(**row)
    assert TOKENIZER.decode(example.ids).endswith(laid)
    assert supervised(example) == row["middle"] + "<|endoftext|>"


def test_each_pass_has_every_row_in_a_new_order_and_any_position_can_be_sought():
    make = partial(stream, list(map(hole, range(20))), dataset={"shuffle_buffer": 8})
    forward = make()
    read = [forward.examples(position) for position in range(40)]
    assert read[:20] != read[20:] and {examples[0] for examples in read[:20]} == {examples[0] for examples in read[20:]}
    assert len({examples[0] for examples in read}) == 20
    assert make().examples(33) == read[33] and forward.examples(5) == read[5]
    assert [make(seed=1).examples(position) for position in range(5)] != read[:5]


def test_overlong_rows_are_cut_or_left_out_and_counted():
    rows = stream([hole(0), hole(1, 6), hole(2) | {"middle": "x " * 300}], limit=200)
    kept = [example for position in range(3) for example in rows.examples(position)]
    assert len(kept) == 2 and max(len(example.ids) for example in kept) <= 200
    assert all(supervised(example) == "database.fetch<|endoftext|>" for example in kept)
    assert rows.tally() == {"read": 3, "cut": 1, "left_out": 1}
    with pytest.raises(CorpusError, match=r"dataset\.max_tokens"):
        stream([hole(2) | {"middle": "x " * 300}], limit=200).batch(0, 100)


def test_a_secret_or_a_line_end_that_the_hole_cuts_through():
    [example] = stream(
        [{"prefix": f'a = 1\r\nkey = "{KEY[:9]}', "middle": f'{KEY[9:]}"\r', "suffix": "\nb\r\n"}]
    ).examples(0)
    assert TOKENIZER.decode(example.ids).endswith(
        'a = 1\nkey = "REDACTED<|fim_suffix|>\nb\n<|fim_middle|>REDACTED"<|endoftext|>'
    )


@pytest.mark.parametrize(
    ("style", "learned"),
    [
        ("template", ["one<|im_end|>two<|im_end|>"]),
        ("sft", ["one\n<|endoftext|>two\n<|endoftext|>"]),
        ("plain", [" one\n<|endoftext|>", " two\n<|endoftext|>"]),
    ],
)
def test_a_conversation_has_loss_on_the_replies_behind_the_samplers_prompt(style, learned):
    turns = [("system", "be brief"), ("user", "1?"), ("assistant", "one"), ("User", "2?"), ("assistant", "two")]
    row = {"Messages": [{"role": role, "content": content} for role, content in turns]}
    examples = stream([row], dataset={"prompt_format": style}).examples(0)
    assert list(map(supervised, examples)) == learned
    asked = ChatFormat(TOKENIZER, style).prompt([Message(role.lower(), text) for role, text in turns[:4]], 999).ids
    assert examples[-1].ids[: len(asked)] == asked and examples[-1].weights[len(asked) - 1 :][:2] == (0, 1)


def test_a_mix_has_its_share_of_examples():
    class Pairs(RowStream):
        def examples(self, position):
            return super().examples(position) * 2

    windows = stream([hole(0)])
    windows.__class__ = Pairs
    mixed = MixedStream(windows, stream([chat(0)]), 0.25, 2)
    texts = [supervised(example) for position in range(200) for example in mixed.examples(position)]
    assert sum("return total" in text for text in texts) / len(texts) == pytest.approx(0.25, abs=0.01)


def test_no_hole_of_a_held_out_text_is_trained_on(tmp_path):
    others = [row | {"prefix": "", "middle": row["prefix"] + row["middle"]} for row in map(hole, range(50))]
    tables = Tables.survey([jsonl(tmp_path / "a.jsonl", [*map(hole, range(50)), *others])], CorpusSettings(), True)
    trained = {"".join(row.parts) for row in tables.training_rows(Languages(), Random(0))}
    held = {document.text for document in tables.documents()}
    assert len(held) == 13 and len(trained) == 37 and not held & trained


def test_jsonl_as_people_save_it_and_parquet_train_alike(base, quick, tmp_path):
    rows = [hole(seed, 2) for seed in range(30)]
    clean = jsonl(tmp_path / "clean.jsonl", rows)
    saved = clean.read_text().replace('"prefix"', '"Prefix"').replace("\n", "\r\n\r\n").encode("utf-8-sig")
    tiny.write_files(tmp_path, {"folder/saved.JSONL": saved, "folder/README.md": "A dataset."})
    parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "rows.parquet")
    sources = [clean, tmp_path / "folder", tmp_path / "rows.parquet"]
    first, *others = [
        repotune.fit(source, quick(eval={"holes": 4}), base=base, out=tmp_path / f"run{number}")
        for number, source in enumerate(sources)
    ]
    assert all(other.report["training"]["losses"] == first.report["training"]["losses"] for other in others)
    assert first.report["systems"]["exported"]["n"] == 4 and first.report["training"]["rows"]["read"] > 4
    let_tuning_win(first.folder)
    assert repotune.load(first.folder).complete("import logging\n\n\ndef ").text
    with pytest.raises(StorageError, match="the dataset has changed"):
        repotune.fit(jsonl(clean, rows[1:]), quick(eval={"holes": 4}), base=base, out=first.folder)


def test_a_dataset_mixes_with_a_repository_whose_files_give_the_verdict(repo, base, quick, tmp_path):
    fitted = repotune.fit(
        [repo, jsonl(tmp_path / "a.jsonl", [hole(99), chat(0)])], quick(), base=base, out=tmp_path / "r"
    )
    assert fitted.report["training"]["rows"]["read"] > 1
    assert all(scored["path"].startswith("app/") for scored in fitted.report["holes"])


def test_conversations_alone_get_a_verdict_and_are_sampled_in_their_format(base, cli, tmp_path):
    data = jsonl(tmp_path / "chats.jsonl", map(chat, range(60)))
    run = tmp_path / "run"
    flags = ("--steps", 15, "--learning-rate", 5e-3, "--prompt-format", "sft", "--dtype", "float32")
    code, out, _ = cli("fit", data, "--base", base, "--out", run, *flags)
    assert code == 0 and "Verdict: better" in out and "held-out replies" in out
    assert open_conversation(str(run), None, None, None, Settings())._chat.style == "sft"
    assert json.loads(cli("eval", run, "--json")[1])["reply_loss"]["high"] < 0
    assert repotune.load(run / "generations/1/model").completer.builder.markers is None


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"prefix": "a", "middle": "b"}, "line 4 has no `suffix`"),
        ({"text": "a"}, "line 4 has the columns text"),
        ({"messages": [{"role": "user", "content": "a"}]}, "line 4 has no assistant's reply"),
        ({"messages": [{"role": "bot", "content": "a"}]}, "line 4, message 1 has the role `bot`"),
    ],
)
def test_a_bad_row_is_named_before_any_work(base, tmp_path, row, message):
    with pytest.raises(CorpusError, match=message):
        repotune.fit(jsonl(tmp_path / "a.jsonl", [*map(hole, range(3)), row]), base=base, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_folder_stands_for_its_data_files_under_the_ignore_rules_unless_it_holds_code(tmp_path):
    files = {"a.jsonl": "{}", "build/b.jsonl": "{}", ".gitignore": "build/", "x.txt": "contract X {}"}
    tiny.write_files(tmp_path, files | {"runs/a/.gitignore": "*", "runs/a/corpus.json.gz": ""})
    assert data_files_of(tmp_path, CorpusSettings()) == [tmp_path / "a.jsonl"]
    assert data_files_of(tmp_path, CorpusSettings(languages={"contracts": {"extensions": ".txt"}})) == []
    assert stream([hole(0) | {"file_name": "keys/.env"}]).examples(0) == []


def test_a_base_that_could_not_end_well_is_refused_before_training(quick, tmp_path):
    chats = jsonl(tmp_path / "chats.jsonl", map(chat, range(8)))
    made = tiny.model(rows=TOKENIZER.size)
    made.get_input_embeddings().weight.data[TOKENIZER.id_of("<|im_end|>")] = 0
    base = tiny.model_folder(tmp_path / "base", tokenizer=TOKENIZER, made=made)
    with pytest.raises(repotune.ModelError, match="--prompt-format sft"):
        repotune.fit(chats, quick(), base=base, out=tmp_path / "run")
    config = json.loads((base / "config.json").read_text()) | {"quantization_config": {"load_in_4bit": True}}
    (base / "config.json").write_text(json.dumps(config))
    with pytest.raises(repotune.ModelError, match="quantised already"):
        repotune.fit(chats, quick(), base=base, out=tmp_path / "run")


@pytest.mark.parametrize("version", [1, 2])
def test_a_run_whose_conversations_were_masked_otherwise_goes_on_with_the_same_held_out(
    base, quick, tmp_path, monkeypatch, version
):
    rows = [chat(seed) for seed in range(20)]
    for row in rows[::2]:
        row["messages"][0]["content"] += " from vault.json"
    for row in rows[1::2]:
        row["messages"][0]["content"] += f" with {KEY}"
    data = jsonl(tmp_path / "chats.jsonl", rows)
    settings = quick(base=str(base), train={"steps": 1}, dataset={"prompt_format": "sft"}, corpus={"test_share": 0.4})

    def learned_from(tables):
        return [row.messages[0].content.split()[2] for row in tables.training_rows(Languages(), Random(0))]

    with monkeypatch.context() as earlier:
        earlier.setattr("repotune.core.prompt.chat_records.redact", lambda text, _: text.replace("vault", "REDACTED"))
        if version == 1:  # its fingerprint and its keys were taken after masking
            earlier.setattr(DatasetRow, "unmasked", lambda row, _: row)
        generation = Run.open(repotune.fit(data, settings, out=tmp_path / "run").folder).fit
        stored = Tables.load(generation.tables)
        trained_on = learned_from(stored)
    if version == 1:
        Format("repotune-tables").write(
            generation.tables, stored.model_dump(mode="json", exclude={"held_out_raw_keys"})
        )
    with pytest.raises(repotune.RepotuneError, match="the dataset"):
        repotune.fit(jsonl(tmp_path / "other.jsonl", map(chat, range(20, 40))), settings, out=tmp_path / "run")

    repotune.fit(data, settings, out=tmp_path / "run")
    resumed = Tables.load(generation.tables)
    assert resumed.held_out == stored.held_out
    assert learned_from(resumed) == trained_on
    assert resumed.fingerprint == Tables.survey([data], settings.corpus, holding_out=True).fingerprint
