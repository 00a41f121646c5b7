import os
import subprocess
from itertools import repeat
from pathlib import Path
from random import Random

import pytest
from tiny import commit, git, source, write_files

from repotune import ConfigError, CorpusError
from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.cursor import read_cursor
from repotune.core.corpus.document import Skip
from repotune.core.corpus.git import Git
from repotune.core.corpus.scan import scan
from repotune.core.corpus.walk import Found, find_files, walk, within_limits

PAYOUT = "src/shop/vendor/Payout.java"
SHOP = dict.fromkeys(["src/shop/Cart.java", PAYOUT, "third_party/Zip.java", "node_modules/a/Payout.java"], "x")


def found(root, **settings):
    """Return the paths that `walk` yields, without the rule files. `find_files` must agree."""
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
    root = tmp_path / "whole"
    commit(root, {".gitignore": "lib/\n", "lib/built.py": "x", "local.py": "x"})
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", tmp_path / "part", "part")
    write_files(root, {"part/local.py": "x", "part/lib/new.py": "x"})
    assert found(root) == {"local.py", "part/lib/core.py", "part/lib/new.py"}
    assert found(root / "part/lib") == {"core.py", "new.py"}


@pytest.mark.parametrize(
    ("own_rule", "brought_back"),
    [("", []), ("!*.py", []), ("!build/", ["build/rules.py"]), ("!rules.py", ["build/rules.py"])],
)
def test_a_tracked_file_that_git_ignores_is_read_only_if_it_is_asked_for(tmp_path, caplog, own_rule, brought_back):
    commit(tmp_path, {"build/rules.py": source(0), "a.py": source(1), "local.py": source(3)})
    commit(tmp_path, {".gitignore": "build/\nlocal.py\n", "build/made.py": source(2)})
    write_files(tmp_path, {".repotuneignore": own_rule})
    for until in (None, "HEAD", "HEAD~1"):
        corpus = scan([tmp_path], CorpusSettings(until=until, include=["*.py"]))
        assert [document.path for document in corpus.documents] == ["a.py", *brought_back]
    assert found(tmp_path) == {"a.py", *brought_back}
    assert "tracks but also ignores" in caplog.text


def test_folders_are_read_down_to_a_stated_depth(tmp_path):
    write_files(tmp_path, {"a/" * 100 + "b.py": "x", "vendor/" * 400 + "c.py": "x", "a/" * 400 + "d.py": "x"})
    entries = list(walk(tmp_path, "", CorpusSettings()))
    assert [entry.file.name for entry in entries if isinstance(entry, Found)] == ["b.py"]
    assert Skip("a/" * 101, "too deep: over the limit of 100 folders") in entries


@pytest.mark.parametrize("entry", [Found("a.py", Path("a.py")), Skip("a.png", "data file")])
def test_a_walk_without_end_is_stopped(entry):
    with pytest.raises(CorpusError, match=r"over 250,000 files .* Name smaller folders"):
        within_limits(repeat(entry))


def test_too_many_files_are_refused_before_any_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr("repotune.core.corpus.walk._MAX_FILES", 2)
    monkeypatch.delattr(Path, "read_bytes")
    with pytest.raises(CorpusError, match="over 2 files"):
        scan([write_files(tmp_path, dict.fromkeys("abc", "x"))], CorpusSettings())


@pytest.mark.parametrize("rules", ["a\n" * 10_001, "#" * 1_000_000 + "\nlocal.py\n"], ids=["lines", "bytes"])
def test_an_ignore_file_that_is_too_large_is_refused_and_not_read_in_part(tmp_path, rules):
    with pytest.raises(CorpusError, match=r"\.repotuneignore has over .* Shorten it"):
        found(write_files(tmp_path, {".repotuneignore": rules, "local.py": "x"}))


def test_no_program_in_the_repositorys_config_runs(tmp_path):
    root = tmp_path / "r"
    commit(root, {"a.py": source(0), ".gitignore": "*.tmp\n", ".gitattributes": "* filter=own\n"})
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
    def segment():
        name = "".join(random.choices(PIECES, k=random.choice([1, 1, 2, 3])))
        # Git itself is not of one mind on `a**/b`.
        return name if name == "**" else name.replace("***", "*").replace("**", "?*")

    def line():
        glob = "/".join(segment() for _ in range(random.choice([1, 1, 2])))
        negation = random.choice(["", "", "!"])
        start = random.choice(["", "", "/", "**/"])
        end = random.choice(["", "", "/"])
        return negation + start + glob + end

    line_end = random.choice(["\n", "\r\n"])
    return line_end.join(line() for _ in range(random.randint(1, 6)))


@pytest.mark.parametrize("seed", range(3))
def test_random_ignore_files_mean_what_they_mean_to_git(tmp_path, seed):
    random = Random(seed)
    folders = ["", "a/", "a/b/", "ab/", "ab/a/", "[a]/"]
    names = [folder + name for folder in folders for name in NAMES if f"{folder}{name}/" not in folders]
    plain = write_files(tmp_path / "plain", dict.fromkeys(names, "x"))
    versioned = write_files(tmp_path / "versioned", dict.fromkeys(names, "x"))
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


@pytest.mark.parametrize("versioned", [True, False])
@pytest.mark.parametrize(
    ("rule", "ignored"),
    [
        ("a\t", {"a\t"}),
        ("a\\/b", {"a/b"}),
        ("a[!x]b", {"a-b", "c/a-b"}),
        ("a[-/]b", {"a-b"}),
        ("*\n!*/\n!a*\n!b", {"c/d/#e"}),
        ("c/***\n!c/d/\n!#e", {"c/a-b"}),
        ("c/**/", {"c/d/#e"}),
    ],
)
def test_lines_that_pathspec_alone_reads_differently_from_git(tmp_path, versioned, rule, ignored):
    names = {"a\t", "a/b", "a-b", "c/a-b", "c/d/#e"}
    write_files(tmp_path, dict.fromkeys(names, "x") | {".gitignore": rule})
    if versioned:
        git(tmp_path, "init", "-q")
    assert found(tmp_path) == names - ignored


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


@pytest.mark.skipif(os.name == "nt", reason="Windows would write the file's zeros")
def test_a_file_that_no_memory_could_hold_is_refused_unread(tmp_path):
    with (tmp_path / ".gitignore").open("wb") as sparse:
        sparse.truncate(1 << 40)
    try:
        with pytest.raises(CorpusError, match="has over 1,000,000 bytes"):
            found(tmp_path)
        with pytest.raises(ConfigError, match="has over 20,000,000 bytes"):
            read_cursor(f"{tmp_path / '.gitignore'}:1:1")
    finally:
        (tmp_path / ".gitignore").unlink()
