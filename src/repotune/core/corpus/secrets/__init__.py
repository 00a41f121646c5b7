"""Finding and masking secrets.

A secret is known by its shape (`shapes`), or by the name that it is bound to. `syntax`, `lexer`, `unquoted`, `pairs`,
`embedded` and `nearby` find such bindings, `names` says how much a name promises, and `values` judges the literal.

What escapes them meets the second line, `withholding`, which goes by the `likeness` of a literal alone.
"""

from repotune.core.corpus.secrets.finding import find_secrets, redact
from repotune.core.corpus.secrets.fingerprint import rules_fingerprint
from repotune.core.corpus.secrets.masking import GAP_MARK, MASK, mask, own_word_offsets
from repotune.core.corpus.secrets.repeats import clear_caches, find_values, telling_values
from repotune.core.corpus.secrets.withholding import find_withheld, withhold

__all__ = [
    "GAP_MARK",
    "MASK",
    "clear_caches",
    "find_secrets",
    "find_values",
    "find_withheld",
    "mask",
    "own_word_offsets",
    "redact",
    "rules_fingerprint",
    "telling_values",
    "withhold",
]
