"""The development cases of benchmarks/masking.py, and what holds for any text."""

import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from repotune.core.corpus.languages import Languages
from repotune.core.corpus.secrets import MASK, find_secrets, find_values, mask, redact, telling_values

FILE = Path(__file__).parents[3] / "benchmarks/secret_cases/development.yaml"
CASES = {name: block.strip().split("\n\n") for name, block in yaml.safe_load(FILE.read_bytes()).items()}
WORDS = ["password", "api_key", "login", "name", "value", "mysql ", "://", "insert into a "]
PIECES = [*WORDS, "Gum!Leaf59", "k3x9Qp2m7Zr4t8Vb", *"\"'`\\=:,;(){}[]<>@#$- \n雪\ud800"]


@pytest.mark.parametrize("name", CASES)
def test_exactly_the_marked_values_are_masked(name):
    language = Languages().of(name)
    masked = [redact(re.sub("[⟦⟧]", "", case) + "\n", language) for case in CASES[name]]
    assert masked == [re.sub("⟦.*?⟧", MASK, case) + "\n" for case in CASES[name]]
    assert [find_secrets(text, language) for text in masked] == [[]] * len(masked)


@given(
    st.lists(st.sampled_from(PIECES), max_size=30).map("".join),
    st.sampled_from(["python", "go", "cpp", "php", "yaml", "text", "a user's own"]),
)
def test_any_text_keeps_its_lines(text, language):
    found = find_secrets(text, language)
    assert all(0 <= start < end <= len(text) for start, end, _ in found)
    assert mask(text, found)[0].count("\n") == text.count("\n")


@pytest.mark.parametrize("language", ["python", "php", "text"])
def test_a_password_is_found_under_thousands_of_brackets(language):
    text = "f(" * 3000 + 'password="Gum!Leaf59"' + ")" * 3000
    assert redact(text, language) == text.replace("Gum!Leaf59", MASK)


def test_a_fragment_that_does_not_parse_is_still_read():
    assert redact('  "a"), password="gumleaves", port=', "python") == f'  "a"), password="{MASK}", port='


@pytest.mark.parametrize(
    ("value", "elsewhere", "expected"),
    [
        ("Gum!Leaf59", "雪 x:Gum!Leaf59@db, -pGum!Leaf59", f"雪 x:{MASK}@db, -p{MASK}"),
        ("Gum%21Leaf59", "Gum!Leaf59", MASK),
        ("hunter22", "hunter22 hunter223", f"{MASK} hunter223"),
        ("k3x9Qp2m7Zr4t8Vb" * 20, "a" + "k3x9Qp2m7Zr4t8Vb" * 20, "a" + MASK),
        ("acmecorp", "import acmecorp", "import acmecorp"),
        ("plumjam", "f('plumjam', plumjam)", f"f('{MASK}', plumjam)"),
        ("postgres", "f('postgres')", "f('postgres')"),
    ],
    ids=range(7),
)
def test_a_value_is_masked_in_other_files_unless_it_is_a_plain_word(value, elsewhere, expected):
    text = f'password = "{value}"'
    found = find_secrets(text, "python")
    assert found
    assert mask(elsewhere, find_values(elsewhere, telling_values(text, found)))[0] == expected
