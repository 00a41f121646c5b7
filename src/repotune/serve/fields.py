"""The limits of the lists and names in a request's body. A text may be as long as the body's own limit allows."""

from typing import Annotated, Any

from pydantic import AfterValidator, Discriminator, Field, Tag

MAX_NAME_CHARACTERS = 4096  # of a path, a URI, a model's name or an id
MAX_SENT_FILES = 1024
MAX_OFFERED_NAMES = 4096
MAX_TOKEN_IDS = 262_144
MAX_MESSAGES = 4096
MAX_MESSAGE_PARTS = 1024
MAX_RESPONSE_FIELDS = 256


def at_most(num_items: int) -> Any:
    """Return the annotation of a list that is refused at its first bad item, or at the first past `num_items`."""
    return Field(max_length=num_items, fail_fast=True)


def _checked_name(name: str) -> str:
    # pydantic's own `max_length` would refuse half of a surrogate pair, which editors do send.
    if len(name) > MAX_NAME_CHARACTERS:
        raise ValueError(f"a name may have at most {MAX_NAME_CHARACTERS:,} characters")
    return name


def _text_texts_or_list(value: Any) -> str:
    if not isinstance(value, list):
        return "text"
    return "texts" if value and isinstance(value[0], str) else "list"


def _text_or_list(value: Any) -> str:
    return "list" if isinstance(value, list) else "text"


# A plain union would report the fault of its first form, whichever form was sent.
TEXT_OR_LIST = Discriminator(_text_or_list)
TEXT_TEXTS_OR_LIST = Discriminator(_text_texts_or_list)

Name = Annotated[str, AfterValidator(_checked_name)]
NameList = Annotated[tuple[Name, ...], at_most(MAX_OFFERED_NAMES)]
PlainText = Annotated[str, Tag("text")]
TokenIds = Annotated[list[int], at_most(MAX_TOKEN_IDS), Tag("list")]
