from repotune.core.corpus.document import Document
from repotune.core.prompt.context.retrieval import Retriever

OWN = "def parse_invoice(raw_invoice):\n    total = sum_lines(raw_invoice)\n    return InvoiceTotal(total)\n"
DOCUMENTS = [
    Document("own.py", "python", OWN, group="own.py"),
    Document("twin.py", "python", OWN + "# twin\n", group="own.py"),
    Document("billing.py", "python", "class InvoiceTotal:\n    amount: int\n", group="billing.py"),
    Document("weather.py", "python", "def forecast(city):\n    pass\n", group="weather.py"),
]


def found(query, path):
    return [snippet.path for snippet in Retriever(DOCUMENTS).search(query, path, 3)]


def test_neither_the_own_file_nor_its_twin_is_retrieved():
    assert found("InvoiceTotal", "own.py") == ["billing.py"]
    assert set(found("InvoiceTotal", "weather.py")) == {"own.py", "twin.py", "billing.py"}


def test_an_unnamed_file_is_recognised_by_its_text():
    assert found(OWN, "")[0] == "billing.py"


def test_words_inside_identifiers_match_and_nothing_matches_nothing():
    assert found("invoice", "own.py") == ["billing.py"]
    assert found("zebra", "") == found("", "") == []
    assert Retriever([]).search("invoice", "", 3) == ()
