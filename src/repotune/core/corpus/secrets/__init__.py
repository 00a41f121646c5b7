"""Finding and masking secrets.

A secret is known by its shape (`shapes`), or by the name that it is bound to. `syntax`, `lexer`, `unquoted`, `pairs`,
`embedded` and `nearby` find such bindings, `names` says how much a name promises, and `values` judges the literal.
"""

from repotune.core.corpus.secrets.finding import find_secrets, redact
from repotune.core.corpus.secrets.masking import MASK, mask
from repotune.core.corpus.secrets.repeats import find_values, telling_values

__all__ = ["MASK", "find_secrets", "find_values", "mask", "redact", "telling_values"]
