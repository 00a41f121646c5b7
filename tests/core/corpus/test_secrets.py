import string
from random import Random

import pytest
from tiny import source, write_files

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.scan import scan
from repotune.core.corpus.secrets import MASK, redact


def made_up(length, alphabet=string.ascii_letters + string.digits * 2):
    return "".join(Random(length).choices(alphabet, k=length))


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("client = connect('{}')", "AKIA" + made_up(16, string.ascii_uppercase + "234567")),
        ("# use {} here", "ghp_" + made_up(36)),
        ("run('{}')", "sk-ant-api03-" + made_up(80)),
        ("export HF={}", "hf_" + made_up(34, string.ascii_letters)),
        ('pay("{}")', "sk_live_" + made_up(40)),
        ('headers = {{"Authorization": "Bearer {}"}}', made_up(28)),
        ('auth_token: str = "{}"', made_up(32, "0123456789abcdef")),
        ('password: str = "{}"', "Tr0ub4dor!x"),
        ('const password string = "{}"', "$uperS3cr3t99"),
        ('SECRET_KEY = "{}"', "insecure-k3$9x!v<2m(q8z@"),
        ('os.environ.get("DB_PASSWORD", "{}")', "Tr0ub4dor!x"),
        ('connect("Server=db;Password={};")', "Tr0ub4dor!x"),
        ('url = "redis://:{}@db"', "Tr0ub4dor"),
        ("<password>{}</password>", "Tr0ub4dor"),
        ('{{"Authorization": "Basic {}"}}', "YWRtaW46aHVudGVy"),
        ('db_password = "{}"', "hunter22"),
        ('url = "postgres://admin:{}@db/app"', "s3cr3tpw"),
        ('jwt = "{}"', "eyJ" + made_up(20) + ".eyJ" + made_up(30) + "." + made_up(43)),
    ],
)
def test_a_secret_is_masked_and_the_code_around_it_stays(line, secret):
    assert redact(f"a = 1\n{line.format(secret)}\nb = 2\n", "python") == f"a = 1\n{line.format(MASK)}\nb = 2\n"


@pytest.mark.parametrize("joint", ["\n", "\\n"])
def test_a_private_key_loses_its_body(joint):
    kind = "RSA PRIVATE KEY"
    text = joint.join([f"-----BEGIN {kind}-----", made_up(64), made_up(63), "Zm9v==", f"-----END {kind}-----"])
    assert redact(text, "text") == joint.join([f"-----BEGIN {kind}-----", MASK, MASK, MASK, f"-----END {kind}-----"])


@pytest.mark.parametrize(
    "line",
    [
        'api_key = os.environ["OPENAI_API_KEY"]',
        'password = "your-password"',
        'password = "${DB_PASSWORD}"',
        "key = sha256_utf8_b64_encode(x)",
        "def check(password: str, token: AccessTokenResponseV2): ...",
        'commit = "3f786850e387550fdab836ed7e6dc881de23001b"',
        'model = "sk-learn-gradient-boosting-classifier"',
        'url = f"https://{user}:{password}@host"',
        'key = "model.layers.0.self_attn.q_proj.weight"',
    ],
)
def test_ordinary_code_is_left_alone(line):
    assert redact(line, "python") == line


@pytest.mark.parametrize("line", ["password: {}  # production", "PGPASSWORD={} psql -h db", "DB_PASS={}"])
def test_scripts_and_configs_need_no_quotes(line):
    assert redact(line.format("Tr0ub4dor!x"), "shell") == line.format(MASK)


def test_a_key_is_masked_in_every_file_and_never_reported(tmp_path, cli):
    key = made_up(24)
    files = {
        "a.py": f'API_KEY = "{key}"\n' + source(0),
        "b.py": f"\n# was {key} once\n" + source(1),
        "c.yaml": f"a: 1\nb: 2\nvalue: {key}\n",
        ".env.local": f"KEY={key}\n",
        "deploy.pem": key,
    }
    corpus = scan([write_files(tmp_path, files)], CorpusSettings())
    assert [(redaction.path, redaction.line) for redaction in corpus.redactions] == [
        ("a.py", 1),
        ("b.py", 2),
        ("c.yaml", 3),
    ]
    assert {skip.path: skip.reason for skip in corpus.skipped} == dict.fromkeys(
        [".env.local", "deploy.pem"], "credential file"
    )
    for arguments in (["scan"], ["scan", "--json"], ["examples"]):
        code, out, err = cli(*arguments, tmp_path)
        assert code == 0
        assert "a.py" in out
        assert key not in out + err
