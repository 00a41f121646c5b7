"""Rendering a tokenizer's chat template, in a sandbox that has the names which Hugging Face's templates expect."""

import json
import re
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

from jinja2 import Template, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from repotune.errors import ModelError

# These tags mark the assistant's text for training, and print nothing of their own.
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})")


def render(template: str, **values: Any) -> str:
    try:
        return _compiled(template).render(tools=None, documents=None, **values)
    except (TemplateError, TypeError) as error:
        raise ModelError(f"The chat template refused the messages: {error}. Try --prompt-format plain.") from error


@lru_cache
def _compiled(template: str) -> Template:
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    sandbox.filters["tojson"] = _to_json
    sandbox.globals["raise_exception"] = _refuse
    sandbox.globals["strftime_now"] = lambda pattern: datetime.now().strftime(pattern)
    return sandbox.from_string(_GENERATION_TAG.sub(r"\1\2with\3", template))


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter would escape the signs of HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)
