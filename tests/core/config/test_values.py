"""A value means the same in a flag, a config and Python, and no config ends in a traceback."""

from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from repotune import ConfigError, Settings
from repotune.core.config.reading import read_settings
from repotune.core.config.yaml_files import read_yaml
from repotune.features.pretrain.params import Params


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("config") / "c.yaml"

    def settings_of(content, schema=Settings):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_settings(schema, file, {})

    return settings_of


@pytest.mark.parametrize(
    "text", ["1.10", "0123456", "1234e56", "2024-13-01", "2024-01-02", "no", "1:30", "0x1f", "1_0"]
)
def test_text_stays_as_it_was_written(read, text):
    flags = {"corpus.until": text, "corpus.test": [text], "base": text, "out": text, "sample.system": text}
    lines = "".join(f"{key}: {text}\n" for key in flags)
    assert read(lines) == read_settings(Settings, None, flags)
    assert read(lines).corpus.until == text


@pytest.mark.parametrize(
    ("text", "number"), [("010", 10), ("1_000", 1000), ("1e6", 10**6), ("1.0e+3", 1000), ("0x10", 16), ("'8'", 8)]
)
def test_numbers_are_read_as_people_mean_them(read, text, number):
    train = read(f"train: {{tokens: {text}, alpha: {text}}}").train
    assert (train.tokens, train.alpha) == (number, number)
    assert read(f"data: {{max_tokens: {text}}}", Params).data.max_tokens == number


def test_dotted_keys_mix_with_sections_and_anchors(read):
    found = read(
        "train.rank: 8\ntrain: {<<: &own {minutes: 3}, train_head: yes}\neval: *own\nexamples.mix.node: 1\n"
        "corpus:\ncorpus.languages: {asp.net: {extensions: .aspx}, own.code: off}"
    )
    languages = {"asp.net": {"extensions": [".aspx"]}, "own": {"code": False}}
    assert found == Settings(
        train={"rank": 8, "minutes": 3, "train_head": True},
        eval={"minutes": 3},
        examples={"mix": {"node": 1}},
        corpus={"languages": languages},
    )


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
MISTAKES = {
    "glob": ("corpus:\n  exclude: [*.md]", 'line 2: .*quotes.*"\\*.md"'),
    "negated glob": ("corpus:\n  exclude:\n  - !docs", "line 3: .*quotes"),
    "backslashes": ('out: "C:\\Users\\me"', "single quotes"),
    "no-break space": ("base:\xa0x\nseed: 1", "no-break spaces"),
    "markdown": ("```yaml\nseed: 1\n```", "Markdown"),
    "both forms": ("train.rank: 8\ntrain: {rank: 4}", "`train.rank` is given twice"),
    "dotted typo": ("train.rnak: 8", "`train.rnak`. The nearest valid one is `train.rank`"),
    "truth for a number": ("train.rank: true", "valid integer"),
    "clock time": ("train.minutes: 1:30", "valid number"),
    "bad tag": ("seed: !!int x", "line 1: .*no valid int"),
    "brackets": ("seed: " + "[" * 3000, "nested more than"),
    "dots": ("a." * 3000 + "b: 1", "line 1|Unknown setting"),
    "aliases": (LAUGHS, "counting aliases"),
    "loop": ("train: &a {rank: *a}", "counting aliases"),
    "size": ("#" * 2_000_000, "is no config"),
    "many": ("".join(f"k{number}: 1\n" for number in range(500)), "There are 490 more"),
}


@pytest.mark.parametrize(("content", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_gets_one_short_message(read, content, message):
    with pytest.raises(ConfigError, match=message) as raised:
        read(content)
    assert len(str(raised.value)) < 1000


def test_a_models_config_keeps_its_types_and_refuses_a_bad_date(tmp_path):
    (tmp_path / "c.yaml").write_text("layers: 2\ntied: true")
    assert read_yaml(tmp_path / "c.yaml") == {"layers": 2, "tied": True}
    (tmp_path / "c.yaml").write_text("made: 2024-13-01")
    with pytest.raises(ConfigError, match="no valid timestamp"):
        read_yaml(tmp_path / "c.yaml")


def test_a_tilde_is_the_home_folder_in_every_path(read, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    found = read("out: ~/a\nbase: ~/b\ndraft.head: ~/c\ncorpus: {test: ~/d, exclude: ~*}")
    assert found == Settings(out="~/a", base="~/b", draft={"head": "~/c"}, corpus={"test": "~/d", "exclude": "~*"})
    assert (found.out, found.base, found.draft.head) == (Path("/home/me/a"), "/home/me/b", Path("/home/me/c"))
    assert (found.corpus.test, found.corpus.exclude) == (("/home/me/d",), ("~*",))
    assert read("training.save_dir: ~/e", Params).training.save_dir == Path("/home/me/e")
    assert read("out: ~no-such-user/a").out == Path("~no-such-user/a")


def dotted_keys(schema):
    sections = schema().model_dump()
    inner = [f"{name}.{key}" for name, section in sections.items() if isinstance(section, dict) for key in section]
    return [*sections, *inner]


SIGNS = [*"[]{}:,-?*&!|>'\"#%@`\\\t\n ~.\0é", ": ", "\n  ", "- ", "&a ", "*a", "<<: ", "---\n", "\ufeff", '"\\ud800"']
SIGNS += ["!!int ", "!!set ", "!!binary ", "!!omap ", "!!timestamp ", "!!bool ", "!!map ", '"\\UFFFFFFFF"', '"~\\0"']
SIGNS += ["0", "1", "-1", "1e999", "9" * 5000, "0x" + "f" * 5000, ".nan", "null", "yes", "x", "2024-13-01", "1GB"]
VALUES = st.lists(st.sampled_from(SIGNS), max_size=4).map("".join)


@pytest.mark.parametrize("schema", [Settings, Params])
@settings(max_examples=400)
@given(data=st.data())
def test_any_config_is_read_or_refused(read, schema, data):
    lines = data.draw(st.lists(st.tuples(st.sampled_from([*dotted_keys(schema), *SIGNS]), VALUES), max_size=2))
    with suppress(ConfigError):
        read("".join(f"{key}: {value}\n" for key, value in lines), schema)


@given(st.text(min_size=1), st.integers(0, 2**32 - 1), st.floats(1e-12, 1e12), st.booleans())
def test_settings_that_python_writes_are_read_back_the_same(read, text, seed, rate, final):
    made = Settings(corpus={"until": text, "exclude": [text]}, seed=seed, train={"learning_rate": rate}, final=final)
    assert read(yaml.safe_dump(made.model_dump(mode="json"))) == made
