import os
import subprocess
from random import Random

import pytest
from tiny import commit, git, source, write_files

from repotune import ConfigError, CorpusError
from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.git import Git
from repotune.core.corpus.scan import scan
from repotune.core.corpus.walk import Found, find_files, walk

PAYOUT = "src/shop/vendor/Payout.java"
SHOP = dict.fromkeys(["src/shop/Cart.java", PAYOUT, "third_party/Zip.java", "node_modules/a/Payout.java"], "x")


def found(root, **settings):
    """What `walk` yields, without the rule files. `find_files` must agree."""
    settings = CorpusSettings(**settings)
    walked = [entry for entry in walk(root, "", settings) if isinstance(entry, Found)]
    assert find_files(root, "", settings, [*root.rglob("*"), root / "gone.py", root.parent]) == walked
    return {entry.path for entry in walked if not entry.file.name.startswith((".git", ".repotune"))}


def test_a_linked_worktree_obeys_the_shared_exclude_file(tmp_path):
    commit(tmp_path / "main", {"a.py": "x"})
    git(tmp_path / "main", "worktree", "add", "-q", tmp_path / "linked")
    write_files(tmp_path, {"main/.git/info/exclude": "scratch/\n", "linked/scratch/b.py": "x", "linked/c.py": "x"})
    assert found(tmp_path / "linked") == {"a.py", "c.py"}


def test_a_submodule_has_its_own_rules(tmp_path):
    commit(tmp_path / "part", {"lib/core.py": "x", ".gitignore": "local.py\n"})
    commit(root := tmp_path / "whole", {".gitignore": "lib/\n", "lib/built.py": "x", "local.py": "x"})
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", tmp_path / "part", "part")
    write_files(root, {"part/local.py": "x", "part/lib/new.py": "x"})
    assert found(root) == {"local.py", "part/lib/core.py", "part/lib/new.py"}
    assert found(root / "part/lib") == {"core.py", "new.py"}


def test_git_ignores_no_file_that_it_tracks_today_or_at_a_commit(tmp_path):
    commit(tmp_path, {"build/rules.py": source(0), "a.py": source(1)})
    commit(tmp_path, {".gitignore": "build/\n", "build/made.py": source(2)})
    assert found(tmp_path) == {"a.py", "build/rules.py"}
    then = scan([tmp_path], CorpusSettings(until="HEAD", include=["*.py"]))
    assert [document.path for document in then.documents] == ["a.py", "build/rules.py"]


def test_no_program_in_the_repositorys_config_runs(tmp_path):
    commit(root := tmp_path / "r", {"a.py": source(0), ".gitignore": "*.tmp\n", ".gitattributes": "* filter=own\n"})
    for key in ("core.fsmonitor", "core.pager", "filter.own.clean", "filter.own.smudge"):
        git(root, "config", key, f"touch {tmp_path / 'ran'}; cat")
    write_files(root, {"b.tmp": "x"})
    os.utime(root / ".git/index", (1, 1))  # git can no longer tell by the dates what has changed
    assert found(root) == {"a.py"}
    scan([root], CorpusSettings(until="HEAD"))
    Git(root).uncommitted()
    assert not (tmp_path / "ran").exists()


def test_without_git_the_ignore_files_are_still_read(tmp_path, monkeypatch, caplog):
    commit(tmp_path, {".gitignore": "b.py\n", "src/a.py": "x", "src/b.py": "x"})
    monkeypatch.setenv("PATH", str(tmp_path))
    assert found(tmp_path / "src") == {"a.py"}
    assert caplog.text.count("git is not installed") == 1


def test_single_files_are_judged_without_listing_a_folder(tmp_path, monkeypatch):
    write_files(tmp_path, {"a/b.py": "x", "a/c.py": "x"})
    monkeypatch.delattr(os, "scandir")
    assert find_files(tmp_path, "r/", CorpusSettings(), [tmp_path / "a/b.py"]) == [
        Found("r/a/b.py", tmp_path / "a/b.py")
    ]


NAMES = ["a", "b", "ab", "m1.py", "mx.py", "x.a", "x.Z", "a b", "a ", "#a", "!a", "[a]", "-", "]", ":a", "a\nb", "a*"]
PIECES = [
    *("a", "a", "b", "*", "*", "*", "**", "?", "m", ".py", "x.", " ", "\\ ", "\\#", "\\!", "\\*", "\\", "[", "]"),
    *("[a-Z]", "[[:digit:]]", "[![:alpha:]]", "[[:nothing:]]", "[^/]", "[]]", "[a-]", "[!a-m]", "\\[", "[\\]a]"),
]


def random_rules(random):
    def line():
        # Git itself is not of one mind on `a**/b`.
        names = (
            "".join(random.choices(PIECES, k=random.choice([1, 1, 2, 3]))) for _ in range(random.choice([1, 1, 2]))
        )
        glob = "/".join(name if name == "**" else name.replace("***", "*").replace("**", "?*") for name in names)
        return random.choice(["", "", "!"]) + random.choice(["", "", "/", "**/"]) + glob + random.choice(["", "", "/"])

    return random.choice(["\n", "\r\n"]).join(line() for _ in range(random.randint(1, 6)))


@pytest.mark.parametrize("seed", range(3))
def test_random_ignore_files_mean_what_they_mean_to_git(tmp_path, seed):
    random = Random(seed)
    folders = ["", "a/", "a/b/", "ab/", "ab/a/", "[a]/"]
    names = [folder + name for folder in folders for name in NAMES if f"{folder}{name}/" not in folders]
    plain, versioned = (write_files(tmp_path / root, dict.fromkeys(names, "x")) for root in ("plain", "versioned"))
    git(versioned, "init", "-q")
    for _ in range(6):
        rules = {f"{folder}.gitignore": random_rules(random) for folder in folders[:3]}
        listing = ["git", "-C", write_files(versioned, rules), "ls-files", "-z", "--others", "--exclude-standard"]
        listed = subprocess.run(listing, capture_output=True, check=True).stdout.decode().split("\0")
        assert found(write_files(plain, rules)) == found(versioned) == set(listed) & set(names), rules


@pytest.mark.parametrize("versioned", [True, False])
def test_character_classes(tmp_path, versioned):
    write_files(tmp_path, dict.fromkeys(["m1.py", "mx.py", "x.a", "x.b"], "x"))
    write_files(tmp_path, {".gitignore": "*.[a-Z]\nm[[:digit:]].py\n" + "*a" * 40 + "*b\n", "a" * 200: "x"})
    if versioned:
        git(tmp_path, "init", "-q")
    assert found(tmp_path) == {"mx.py", "x.b", "a" * 200}
    assert found(tmp_path, exclude=["[[:lower:]][[:lower:]]*"]) == {"x.b"}


@pytest.mark.parametrize("glob", ["*.[a-Z]", "src/[ab", "a\\", "[[:letter:]]", "!"])
def test_a_bad_glob_is_named(tmp_path, glob):
    with pytest.raises(ConfigError, match=r"`corpus.exclude`: .* is no glob"):
        found(tmp_path, exclude=[glob])


def test_a_glob_that_matches_nothing_gets_a_warning(tmp_path, caplog):
    write_files(tmp_path, {"a.py": "x", "docs/b.md": "x", "tests/c.py": "x", "d.txt": "x"})
    scan([tmp_path], CorpusSettings(exclude=["docs/**", "./tests/", "*.txt", "test/"]))
    assert [record.args for record in caplog.records] == [("corpus.exclude", "test/")]


@pytest.mark.parametrize("versioned", [True, False])
@pytest.mark.parametrize(
    ("files", "settings"),
    [
        ({}, {"include": ["src/shop/*.java", "src/shop/vendor/**"]}),
        ({}, {"include": ["*.java", PAYOUT]}),
        ({}, {"include": ["src/", "**/Payout.java"]}),
        ({}, {"include": ["src/**", "vendor"]}),
        ({}, {"exclude": ["!src/shop/vendor/"]}),
        ({".repotuneignore": "!src/shop/vendor/\n"}, {}),
        ({".repotuneignore": "!src/shop/**\n"}, {}),
        ({"src/shop/vendor/.repotuneignore": "!*.java\n"}, {}),
        ({".gitignore": "vendor/\n!src/shop/vendor/\n"}, {}),
        ({".gitignore": f"!{PAYOUT}\n"}, {}),
        ({".gitattributes": "src/shop/vendor/** -linguist-vendored\n"}, {}),
        ({"src/shop/vendor/.gitattributes": "*.java linguist-vendored=false\n"}, {}),
    ],
)
def test_what_the_user_names_is_not_vendored(tmp_path, files, settings, versioned):
    if versioned:
        git(tmp_path, "init", "-q")
    assert found(write_files(tmp_path, SHOP | files), **settings) == {"src/shop/Cart.java", PAYOUT}


@pytest.mark.parametrize(
    ("files", "include"),
    [
        ({}, ["*.java"]),
        ({}, ["src/**"]),
        *(({name: "*\n!*/\n!*.java\n"}, []) for name in (".gitignore", ".repotuneignore")),
    ],
)
def test_a_broad_glob_overrules_no_guess(tmp_path, files, include):
    assert found(write_files(tmp_path, SHOP | files), include=include) == {"src/shop/Cart.java"}


def test_other_guesses_can_be_overruled_but_credentials_stay_out(tmp_path):
    names = ["api.pb.go", "uv.lock", "node_modules/own/a.js", "node_modules/other/b.js", ".env", ".ssh/config"]
    write_files(tmp_path, dict.fromkeys(names, "x"))
    include = ["*.pb.go", "uv.lock", "node_modules/own/", ".env", ".ssh/config"]
    assert found(tmp_path, include=include) == set(names[:3])


@pytest.mark.parametrize(
    ("files", "include"),
    [
        ({}, ["made.py"]),
        ({".repotuneignore": "!*.py"}, ["*.py"]),
        ({".gitattributes": "* -linguist-generated"}, ["*.py"]),
    ],
)
def test_a_generated_header_can_be_overruled(tmp_path, files, include):
    write_files(tmp_path, {"made.py": "# Generated by a tool. DO NOT EDIT.\nx = 1\n"})
    with pytest.raises(CorpusError, match="1 skipped as generated"):
        scan([tmp_path], CorpusSettings(include=["*.py"]))
    assert scan([write_files(tmp_path, files)], CorpusSettings(include=include)).documents[0].path == "made.py"


@pytest.mark.parametrize("versioned", [True, False])
def test_a_marked_folder_is_skipped_unless_it_is_the_one_named(tmp_path, versioned):
    if versioned:
        git(tmp_path, "init", "-q")
    files = dict.fromkeys(["a.py", "libs/zip/b.py", "libs/zip/own.py", "made/c.py"], "x")
    marks = "libs/* linguist-vendored\nown.py -linguist-vendored\nmade/** linguist-generated=true\n"
    assert found(write_files(tmp_path, files | {".gitattributes": marks})) == {"a.py", "libs/zip/own.py"}
    assert found(tmp_path / "made") == {"c.py"}
