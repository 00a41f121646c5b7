import json
from random import Random

import pytest
from pydantic import ValidationError
from tiny import source, write_files

from repotune.core.config.sections import CorpusSettings, ExampleSettings
from repotune.core.corpus.scan import scan
from repotune.core.corpus.text import Unreadable, decode, decode_naming
from repotune.finetune.holes import HoleSource

WESTERN = [
    *("café, naïve, größe", "“quoted” – 5 €", "© 2020 Müller GmbH", "año señal ¿qué?", "não é possível a operação"),
    *("blåbær på øya", "20 °C ± 5 µs", "déjà vu à côté, œuvre", "it’s — fine…", "é", "£5 × ½ m²", "ÄÖÜ äöü ß", "©"),
    *(
        "Þetta er íslenska",
        "§ 3 «note»",
        "järjestelmä käyttää ääntä",
        "été, créée, élève",
        "„Gruß“",
        "•",
        "———",
        "\xa0\xa0x",
    ),
]
OTHERS = [
    ("Цена, руб.", "cp1251"),
    ("计算总和", "gbk"),
    ("Итого", "cp1251"),
    ("用户", "gbk"),
    ("Подсчёт заказов", "cp1251"),
    ("Подсчёт заказов", "koi8-r"),
    ("计算订单的总数", "gbk"),
    ("注文の合計を返します", "cp932"),
    ("Zwraca łączną liczbę zamówień", "cp1250"),
    ("Příliš žluťoučký kůň", "cp1250"),
]


def files_with(comment):
    return [f"# {comment}\nx = 1\n", f"# {comment}\n{source(0, 40)}", f"{source(1, 13)}# {comment}\n{source(2, 90)}"]


@pytest.mark.parametrize("comment", WESTERN)
def test_windows_1252_comes_out_right_by_default(comment):
    for text in files_with(comment):
        assert decode(text.encode("cp1252")) == text
        assert decode(text.encode("cp1252"), ["cp1251", "gbk", "cp1252"]) == text


@pytest.mark.parametrize(("comment", "encoding"), OTHERS)
def test_an_encoding_in_the_settings_comes_out_right(comment, encoding):
    for text in files_with(comment):
        assert decode_naming(text.encode(encoding), [encoding]) == (text, encoding)
        assert decode(text.encode(encoding), ["cp1252", "cp1251", "gbk", encoding]) == text


@pytest.mark.parametrize(("comment", "encoding"), OTHERS)
def test_another_encoding_is_skipped_with_the_cause(comment, encoding):
    for text in files_with(comment):
        with pytest.raises(Unreadable, match=r"fits none of `corpus.encodings` \(cp1252\); it looks like"):
            decode(text.encode(encoding))


@pytest.mark.parametrize("comment", ["café", "it’s", "Größe", "był on tu, będzie", "Цена, руб.", "计算总和"])
def test_utf8_with_a_stray_byte_does_not_pass_for_another_encoding(comment):
    with pytest.raises(Unreadable, match="UTF-8, but with a stray byte in line 2"):
        decode(f"# {comment}\n".encode() + b"# \xa9\n")


def test_valid_utf8_is_always_itself():
    random = Random(0)
    for _ in range(300):
        points = (random.choice([random.randrange(32, 0x250), random.randrange(0xE000, 0x20000)]) for _ in range(20))
        text = "# coding: cp1251\n" + "".join(map(chr, points))
        assert decode_naming(text.encode(), ["gbk"]) == (text, "utf-8")


def test_scan_and_fit_name_the_files_that_are_not_unicode(tmp_path, cli):
    files = {
        "plain.py": source(0),
        "wide.py": source(1).encode("utf-16"),
        "western.py": f"# café\n{source(2)}".encode("cp1252"),
        "russian.py": f"# Подсчёт заказов\n{source(3)}".encode("cp1251"),
    }
    listing = json.loads(cli("scan", write_files(tmp_path, files), "--json")[1])
    assert [file["encoding"] for file in listing["files"]] == ["utf-8", "cp1252", "utf-16"]
    named = cli("scan", tmp_path)[1].partition("2 not Unicode")[2]
    assert named.split()[-4:] == ["western.py", "cp1252", "russian.py", "skipped"]
    described = HoleSource(scan([tmp_path], CorpusSettings()), ExampleSettings()).describe()
    assert "Not Unicode: western.py (cp1252), russian.py (skipped)." in described


def test_the_setting_takes_any_name_of_a_text_encoding_or_none():
    assert decode("# café".encode("cp1252"), CorpusSettings(encodings="Windows-1252").encodings) == "# café"
    assert decode("# café".encode("latin-1"), ["latin1"]) == "# café"
    assert decode("# для".encode("cp1251"), ["cp1251"]) == "# для"
    with pytest.raises(Unreadable):
        decode("# café".encode("cp1252"), [])
    with pytest.raises(ValidationError, match="'hex' is no text encoding"):
        CorpusSettings(encodings=["hex"])
