from pathlib import Path

import pytest
import yaml

from repotune import ConfigError, Settings
from repotune.core.config.reading import read_settings
from repotune.features.pretrain.params import Params


def read(tmp_path, content, **flags):
    (tmp_path / "c.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_settings(Settings, tmp_path / "c.yaml", flags)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("train:\n  learning_rat: 1", "nearest valid one is `train.learning_rate`"),
        ("minutes: 3", "nearest valid one is `train.minutes`"),
        ("Base: x", "nearest valid one is `base`"),
        ("train:\n  rank: 0", "`train.rank` is 0"),
        ("train:\n  minutes: .nan", "finite"),
        ("examples:\n  mix: {nodes: 1}", "'node'"),
        ("seed: 1\nseed: 2", "line 2: `seed` is given twice"),
        ("train:\n\trank: 1", "line 2"),
        ("- a", "key: value"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, message):
    with pytest.raises(ConfigError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(tmp_path, codec):
    settings = read(
        tmp_path, "train:\r\n  learning_rate: 5e-5\r\n\r\ncorpus:\r\n  exclude: docs/\r\neval:\r\n".encode(codec)
    )
    assert (settings.train.learning_rate, settings.corpus.exclude) == (5e-5, ("docs/",))


def test_flags_override_the_file_and_leave_the_rest(tmp_path):
    train = read(tmp_path, "train: {rank: 4, steps: 9}", **{"train.steps": 2, "train.rank": None}).train
    assert (train.rank, train.steps, train.minutes) == (4, 2, None)


def test_ten_minutes_without_a_budget():
    assert Settings().train.minutes == 10


def test_the_manual_lists_every_setting_with_its_default(tmp_path):
    listed = (Path(__file__).parents[3] / "docs/settings.md").read_text().split("```yaml")[1].split("```")[0]
    assert read(tmp_path, listed) == Settings()
    sections = {key: value.keys() for key, value in Settings().model_dump().items() if isinstance(value, dict)}
    assert yaml.safe_load(listed).keys() == Settings.model_fields.keys()
    assert {key: yaml.safe_load(listed)[key].keys() for key in sections} == sections


def test_the_manual_lists_every_pretraining_key_with_its_default():
    listed = (Path(__file__).parents[3] / "docs/pretraining.md").read_text().split("```yaml")[1].split("```")[0]
    values = yaml.safe_load(listed)
    assert Params(**values) == Params()
    assert {key: [*section] for key, section in values.items()} == {
        key: [*section] for key, section in Params().model_dump().items()
    }
