"""Does a larger base in four bits beat a smaller one in eight? And what does a shortlisted head cost?

All are asked for the same lines of replayed commits. SmolLM2's head is too small to be shortlisted by default.

python benchmarks/bits.py smolagents go-sdk ripgrep
"""

import argparse
from unittest.mock import patch

from attention import compare
from commits import add_repositories, open_completer
from common import BASE
from new_lines import LARGER

from repotune.core.model.native.packing import MIN_SHORTLISTED_ROWS
from repotune.core.progress import show_notes
from repotune.core.prompt.reading import IN_BLOCKS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_repositories(parser)
    parser.add_argument("--lines", type=int, default=60, help="of each repository")
    arguments = parser.parse_args()
    show_notes()
    completers = {"135M, 8 bits": open_completer(BASE)}
    with patch.dict(MIN_SHORTLISTED_ROWS, {8: 0}):
        completers["135M, 8 bits, shortlisted"] = open_completer(BASE)
    completers["360M, 4 bits"] = open_completer(LARGER, "int4")
    completers["360M, 8 bits"] = open_completer(LARGER)
    compare({name: (completer, IN_BLOCKS) for name, completer in completers.items()}, arguments)


if __name__ == "__main__":
    main()
