import tiny
from serving import wait_until

import repotune
from repotune.app.serving import open_service


def test_a_followed_folder_obeys_the_rules_of_training_as_it_changes(fitted, tmp_path):
    root = tiny.write_files(
        tmp_path, {"a.py": "zebra_old = 1\n", "main.py": "zebra_own = 1\n", ".gitignore": "local.py\n"}
    )
    service = open_service(str(fitted.folder), [root], repotune.Settings(corpus={"exclude": ["docs/"]}))
    completer = service.model.completer

    def known():
        retrieved = "".join(
            snippet.text for snippet in completer.builder.retrieve("zebra", service.model.corpus_path(root / "main.py"))
        )
        indexed = completer.engine.tokenizer.decode(
            token for token in completer.engine.drafter.index.tokens if token >= 0
        )
        return retrieved, indexed

    try:
        assert ("zebra_old" in known()[0], "zebra_own" in known()[0]) == (True, False)
        hidden = dict.fromkeys(["local.py", ".env", "docs/b.py"], "zebra_hidden = 2\n")
        (root / "a.py").unlink()
        tiny.write_files(root, hidden | {"new.py": 'zebra_password = "hunter22"\n'})
        wait_until(lambda: all("zebra_password" in text for text in known()))
        assert not any(word in "".join(known()) for word in ("zebra_old", "zebra_hidden", "hunter22"))
    finally:
        service.close()
