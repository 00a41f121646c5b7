"""The optional packages, and the error for one that is missing."""

import logging
import sys
from importlib import import_module
from importlib.util import find_spec

from repotune.errors import ConfigError

MODULES = {"tinker": "tinker", "unsloth": "unsloth", "qlora": "bitsandbytes", "mlx": "mlx_lm", "deepspeed": "deepspeed"}
"""By the name of their extra."""


def require(module: str, extra: str, user: str) -> None:
    """Looks for the module without importing it."""
    if find_spec(module) is None:
        raise ConfigError(f"{user} needs {module}, which is not installed. {how_to_install(extra)}")


def how_to_install(extra: str) -> str:
    return f"Run `pip install '.[{extra}]'` in your clone of repotune."


def import_bitsandbytes_offline() -> None:
    """PEFT imports it wherever it is installed, and on some CPUs that asks the hub for code to run."""
    if "bitsandbytes" in sys.modules or "kernels" in sys.modules or find_spec("bitsandbytes") is None:
        return
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    sys.modules["kernels"] = None  # type: ignore[assignment]
    try:
        import_module("bitsandbytes")
    finally:
        del sys.modules["kernels"]
