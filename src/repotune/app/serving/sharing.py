"""Projects with the same weights hold them once, and draw on one pool of caches."""

import threading
from collections.abc import Hashable
from pathlib import Path
from weakref import WeakSet, WeakValueDictionary

from repotune.core.config.sections import Attention, Precision
from repotune.core.engine.completer import Completer
from repotune.core.engine.engine import Engine
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.model.loading import Model, load_model
from repotune.core.model.packed_files import model_key
from repotune.core.runs.open_model import OpenModel


class SharedModels:
    """The models and engines of one worker. Each goes when the last project that uses it does."""

    def __init__(self) -> None:
        self._models: WeakValueDictionary[Hashable, Model] = WeakValueDictionary()
        self._engines: WeakValueDictionary[Hashable, Engine] = WeakValueDictionary()
        self._warm_engines: WeakSet[Engine] = WeakSet()
        self._lock = threading.Lock()

    def model(self, folder: Path, device: str, precision: Precision) -> Model:
        key = (model_key(folder), device, precision)
        with self._lock:
            model = self._models.get(key) or load_model(folder, device, precision, mapped=True)
            self._models[key] = model
        return model

    def on_common_engine(self, completer: Completer, attention: Attention) -> Completer:
        """Return a completer whose engine is that of any other which would be made and used alike."""
        engine = completer.engine
        if not isinstance(engine.drafter, LookupDrafter):  # a draft head belongs to one run
            return completer
        format_name = completer.builder.layout.format.name
        key = (id(engine.model), engine.context, engine.caches.budget_tokens, attention, format_name)
        with self._lock:
            return Completer(self._engines.setdefault(key, engine), completer.builder)

    def warm_up(self, model: OpenModel) -> None:
        """Have a new engine answer once, so that the first key press finds everything built."""
        with self._lock:
            if model.completer.engine not in self._warm_engines:  # from then on, only the worker may use it
                model.complete("def main():\n    re", "\n", max_tokens=2)
                self._warm_engines.add(model.completer.engine)
