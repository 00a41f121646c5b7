"""The optional packages, and the error for one that is missing."""

import logging
import shutil
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from repotune.core.shell import command_line
from repotune.errors import ConfigError

MODULES = {"tinker": "tinker", "unsloth": "unsloth", "qlora": "bitsandbytes", "mlx": "mlx_lm", "deepspeed": "deepspeed"}
"""The module that each extra installs, by the name of the extra."""

_CPU_TORCH = "https://download.pytorch.org/whl/cpu"
_DRIVER_FILES = ("/dev/nvidiactl", "/dev/kfd", "/opt/rocm")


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


def has_torch() -> bool:
    """Return False in the install that only serves."""
    return find_spec("torch") is not None


def require_full_install(user: str) -> None:
    """Raise an error that names the command which adds torch, if this is the install that only serves."""
    if not has_torch():
        raise ConfigError(f"{user} needs torch, and this install of repotune only serves. {how_to_add_training()}")


def how_to_add_training() -> str:
    if Path(sys.prefix, "pipx_metadata.json").is_file():
        install = ["pipx", "install", "--force", "."]
        cpu_only = ["--pip-args", f"--extra-index-url {_CPU_TORCH}"]
    elif find_spec("pip"):
        install = [sys.executable, "-m", "pip", "install", "."]
        cpu_only = ["--extra-index-url", _CPU_TORCH]
    else:
        install = ["uv", "pip", "install", "--python", sys.executable, "."]
        cpu_only = ["--torch-backend", "cpu"]
    if sys.platform == "linux" and not has_gpu_driver():  # or PyPI would send gigabytes of CUDA
        install += cpu_only
    return f"To add training and GPUs, run `{command_line(*install)}` in your clone of repotune."


def has_gpu_driver() -> bool:
    return shutil.which("nvidia-smi") is not None or any(Path(file).exists() for file in _DRIVER_FILES)
