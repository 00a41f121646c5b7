"""The upgrades of records from version 2 to version 3."""

from repotune.core.storage import Json


def corpus(old: Json) -> Json:
    """Files were held out, and never commits."""
    return old | {"history": None}
