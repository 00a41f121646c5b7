"""A run's generations. The run itself is the first, `refresh` adds the others, and a file says which is served."""

from pathlib import Path

from pydantic import BaseModel

from repotune.core import storage
from repotune.core.runs.run import GENERATIONS, REPLACED, Run
from repotune.errors import StorageError

_FORMAT = ("repotune-generations", 1)


class Lineage(BaseModel):
    served: int = 1
    earlier: list[int] = []
    """Those that a rollback goes to, the last first."""
    newest: int = 1
    """No number is given twice, so that statistics by generation stay apart."""
    declined: str | None = None
    """The fingerprint of code that was learned and then not promoted, or rolled back."""

    @classmethod
    def read(cls, root: Path) -> "Lineage":
        if not (file := root / GENERATIONS / "served.json").exists():
            return cls()
        return storage.read_as(cls, file, *_FORMAT, "Delete it to serve the first generation.")

    def write(self, root: Path) -> None:
        storage.write_record(root / GENERATIONS / "served.json", *_FORMAT, self.model_dump())


def folder_of(root: Path, generation: int) -> Path:
    return root if generation == 1 else root / GENERATIONS / str(generation)


def current(name: str | Path) -> Path:
    """The folder of a run's served generation. Any other name stands for itself."""
    folder = Path(name)
    return folder_of(folder, Lineage.read(folder).served) if Run.exists(folder) else folder


def servable(name: str | Path) -> Path:
    """As `current`, but while `fit --fresh` has no model yet, that of the run that it replaces."""
    replaced = Path(name) / REPLACED
    return current(replaced if Run.exists(replaced) else name)


def promote(root: Path, generation: int) -> None:
    """The first generation and the one that was served stay, and those between them go."""
    before = Lineage.read(root)
    after = Lineage(served=generation, earlier=sorted({1, before.served}), newest=generation)
    after.write(root)
    remove_unused(root)


def roll_back(root: Path) -> int:
    lineage = Lineage.read(root)
    if not lineage.earlier:
        raise StorageError(f"{root} serves its first generation, so there is none to go back to.")
    undone = Run.open(folder_of(root, lineage.served)).record.fingerprints["corpus"]
    *earlier, served = lineage.earlier
    Lineage(served=served, earlier=earlier, newest=lineage.newest, declined=undone).write(root)
    return served


def remove_unused(root: Path) -> None:
    lineage = Lineage.read(root)
    for folder in (root / GENERATIONS).glob("[0-9]*"):
        if folder.name.isdigit() and int(folder.name) not in (lineage.served, *lineage.earlier):
            storage.remove(folder)
