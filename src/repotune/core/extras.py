"""The optional packages, and the error for one that is missing."""

import logging
import sys
from importlib import import_module
from importlib.util import find_spec

from repotune.core.shell import command_line
from repotune.errors import ConfigError

MODULES = {"tinker": "tinker", "unsloth": "unsloth", "qlora": "bitsandbytes", "mlx": "mlx_lm", "deepspeed": "deepspeed"}
"""The module that each extra installs, by the name of the extra."""


def require(module: str, extra: str, user: str) -> None:
    """Raise an error that names the extra if `module` is not installed. The module is not imported."""
    if find_spec(module) is None:
        raise ConfigError(f"{user} needs {module}, which is not installed. {how_to_install(extra)}")


def how_to_install(extra: str) -> str:
    install = command_line("pip", "install", f".[{extra}]")
    return f"Run `{install}` in your clone of repotune."


def import_bitsandbytes_offline() -> None:
    """Import bitsandbytes with the `kernels` package hidden from it.

    PEFT imports bitsandbytes wherever it is installed, and on some CPUs that import asks the hub for code to run.
    """
    if "bitsandbytes" in sys.modules or "kernels" in sys.modules or find_spec("bitsandbytes") is None:
        return
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    sys.modules["kernels"] = None  # type: ignore[assignment]
    try:
        import_module("bitsandbytes")
    finally:
        del sys.modules["kernels"]
