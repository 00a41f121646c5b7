"""The fork server of `forks` imports this module, which loads the libraries that training needs."""

import gc
import sys
from importlib import import_module

from repotune.core.extras import import_bitsandbytes_offline

LIBRARIES = [
    "torch.distributed.fsdp",
    "torch.distributed.launcher.api",
    "transformers.models.llama.modeling_llama",
    "transformers.models.qwen3.modeling_qwen3",
    "peft",
    "gguf",
    "ml_dtypes",
]

gc.disable()
import_bitsandbytes_offline()
for library in LIBRARIES:
    import_module(library)

# Each process imports repotune for itself, as a real one does, and perhaps from another folder.
for name in list(sys.modules):
    if name.partition(".")[0] == "repotune":
        del sys.modules[name]

gc.freeze()
gc.enable()
