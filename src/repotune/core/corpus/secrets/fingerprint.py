"""A digest of the rules, by which whatever was stored under other rules can be told."""

import hashlib
from functools import cache
from importlib.resources import files

# These lie outside this package. They choose a file's reader, and put the gaps into an index.
_OTHER_SOURCES = ("corpus/languages.py", "corpus/languages.yaml", "prompt/context/segment.py")


@cache
def rules_fingerprint() -> str:
    """Return a digest of the source that decides what is masked or withheld."""
    core = files("repotune.core")
    own_sources = [entry for entry in core.joinpath("corpus/secrets").iterdir() if entry.is_file()]
    own_sources.sort(key=lambda entry: entry.name)
    digest = hashlib.sha256()
    for source in [*own_sources, *map(core.joinpath, _OTHER_SOURCES)]:
        digest.update(hashlib.sha256(source.read_bytes()).digest())
    return digest.hexdigest()
