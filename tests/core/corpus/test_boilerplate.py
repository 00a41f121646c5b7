import textwrap

import pytest
from tiny import source, write_files

from repotune.core.config.sections import CorpusSettings, ExampleSettings
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import scan
from repotune.core.runs.snapshot import load_corpus, save_corpus
from repotune.finetune.holes import draw_holes

TERMS = [
    "Anyone who holds a copy of this work may run it, study it, change it and hand it on to others (with or without "
    "changes), so long as these terms travel with every copy and the names of its makers stay where they are. The full "
    "terms are at",
    "    https://example.org/terms-2.0",
    'THE WORK COMES "AS IT IS". NOBODY PROMISES THAT IT FITS ANY PURPOSE, AND NOBODY WHO HAS WRITTEN OR SHARED IT '
    "ANSWERS FOR ANY LOSS THAT FOLLOWS FROM ITS USE, WHETHER OR NOT THEY WERE TOLD THAT SUCH A LOSS COULD HAPPEN. "
    "Where the law of a country forbids one of these terms, the others still hold there, and this one holds as far "
    "as that law allows.",
]
NOTICE = "\n\n".join(textwrap.fill(paragraph, 72) for paragraph in TERMS)
IMPORTS = "".join(
    f"from shop.{name * 2} import first_{name}, second_{name}, third_{name}\n" for name in "abcdefghijklmn"
)


def body(number):
    name = "".join(chr(97 + int(digit)) for digit in f"{number:02}")
    return f"def {name}(a_{name}):\n    b_{name} = get_{name}(a_{name})\n    b_{name}.keep()\n    return b_{name}\n"


def holes(corpus):
    return list(draw_holes(corpus.documents, Languages(), ExampleSettings(), 30, 0))


@pytest.mark.parametrize(
    ("extension", "form"),
    [
        ("java", "/*\n{notice}\n*/\n{body}"),
        ("kt", "/*\n{notice}\n*/\n{body}"),
        ("py", '"""\n{notice}\n"""\n{body}'),
        ("py", '"""{notice}"""\n\nimport os\n{body}'),
        ("py", '{body}\n"""\n{notice}\n"""\n'),
        ("vue", "<!--\n{notice}\n-->\n{body}"),
        ("rb", "=begin\n{notice}\n=end\n{body}"),
        ("md", "{notice}\n\n{body}"),
        ("py", '"""\n{notice}\n"""\n' + IMPORTS + "{body}"),
    ],
)
def test_shared_text_counts_for_neither_likeness_nor_holes(tmp_path, extension, form):
    def text(number):
        return form.format(notice=f"Copyright {1990 + number} Example Works\n\n{NOTICE}", body=body(number))

    corpus = scan([write_files(tmp_path, {f"f{n}.{extension}": text(n) for n in range(30)})], CorpusSettings())
    assert len({document.group for document in corpus.documents}) == 30
    assert not corpus.split_within_files
    save_corpus(corpus, tmp_path / "corpus.json.gz")
    drawn = holes(load_corpus(tmp_path / "corpus.json.gz"))
    assert len(drawn) > 100
    for hole in drawn:
        line = hole.prefix.rpartition("\n")[2] + hole.text[hole.start :].partition("\n")[0]
        assert "Copyright" not in line and (len(line) < 10 or line.strip('"') not in NOTICE + IMPORTS)


def test_two_files_under_one_notice_are_not_copies(tmp_path):
    files = {f"f{number}.py": f'"""\n{NOTICE}\n"""\n{body(number)}' for number in range(2)}
    assert [document.group for document in scan([write_files(tmp_path, files)], CorpusSettings()).documents] == [*files]


@pytest.mark.parametrize("place", [0, 20, 200])
def test_many_copies_of_one_file_are_still_copies_and_it_keeps_its_holes(tmp_path, place):
    lines = source(0, 20).split("\n")
    files = {f"f{n}.py": "\n".join([*lines[:place], f"version = {n}", *lines[place:]]) for n in range(12)}
    [document] = scan([write_files(tmp_path, files)], CorpusSettings()).documents
    assert document.boilerplate == ()


def test_files_that_share_their_code_stay_together_whatever_each_adds(tmp_path):
    files = {f"f{number}.py": f"{source(0)}\n{body(number)}" for number in range(12)}
    assert len({document.group for document in scan([write_files(tmp_path, files)], CorpusSettings()).documents}) == 1


def test_a_copy_with_another_header_is_a_copy(tmp_path):
    files = {"a.py": f'"""\n{NOTICE}\n"""\n{source(0, 2)}', "b.py": f'"""Ours now."""\n{source(0, 2)}'}
    assert len(scan([write_files(tmp_path, files)], CorpusSettings()).documents) == 1
