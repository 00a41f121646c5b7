"""Commands as they are printed, for the user to paste into the shell of this platform."""

import re
import shlex
import sys

REPOTUNE = (sys.executable, "-P", "-m", "repotune")
"""The command that runs this install, whatever the PATH and the working folder hold."""

_PLAIN_ON_WINDOWS = re.compile(r"[\w+:./\\-]+")
_BACKSLASHES_BEFORE_QUOTE = re.compile(r'(\\*)("|\Z)')


def command_line(*arguments: object) -> str:
    """Return the arguments as one line, each quoted if it needs that. `cmd.exe` does not read single quotes."""
    quote = _quoted_for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(quote(str(argument)) for argument in arguments)


def _quoted_for_windows(argument: str) -> str:
    # `subprocess.list2cmdline` quotes for no shell, so it would leave a folder such as `R&D` bare.
    if _PLAIN_ON_WINDOWS.fullmatch(argument):
        return argument
    escaped = _BACKSLASHES_BEFORE_QUOTE.sub(lambda match: match[1] * 2 + match[2] * 2, argument)
    return f'"{escaped}"'
