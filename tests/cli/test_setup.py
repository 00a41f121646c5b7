import json
import tomllib

import pytest
import yaml

KEY = 'a"b\\c$url'


@pytest.mark.parametrize(
    ("editor", "parse"),
    [("vscode", json.loads), ("jetbrains", tomllib.loads), ("helix", tomllib.loads), ("continue", yaml.safe_load)],
)
def test_what_it_prints_parses_and_has_the_port_and_the_key(cli, editor, parse):
    code, out, hint = cli("setup", editor, "--port", 9000, "--api-key", KEY)
    assert code == 0 and "repotune serve --repo . --port 9000" in hint
    assert all(json.dumps(text) in json.dumps(parse(out)) for text in (KEY, "http://127.0.0.1:9000"))
    assert "key" not in json.dumps(parse(cli("setup", editor)[1])).lower()


def test_a_run_is_named_with_its_repository(cli, fitted, repo):
    arguments = tomllib.loads(cli("setup", "helix", fitted.folder)[1])["language-server"]["repotune"]["args"]
    assert arguments[-4:] == ["lsp", str(fitted.folder), "--repo", str(repo)]


@pytest.mark.parametrize(("arguments", "said"), [("nano", "Choose neovim"), ("zed nowhere", "not a run folder")])
def test_mistakes(cli, arguments, said):
    code, _, error = cli("setup", *arguments.split())
    assert code == 2 and said in error
