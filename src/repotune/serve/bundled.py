"""The plugins and the playground's script, which the build has put into the package."""

from pathlib import Path

from repotune.errors import ConfigError

_FOLDER = Path(__file__).parents[1] / "bundled"


def bundled(name: str) -> Path:
    path = _FOLDER / name
    if not path.exists():
        raise ConfigError(
            f"This install of repotune was built without {name}. Install it again where npm's registry can be "
            "reached, with pip's -v to see the cause."
        )
    return path
