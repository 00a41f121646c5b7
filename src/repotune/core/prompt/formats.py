"""The named orders in which a prompt's parts can stand. Weights answer well only in the format that they learned.

    psm, spm         [REPO] [FILE path snippet]... [FILE path]  PRE prefix SUF suffix  MID lead   (spm: SUF part first)
    spm_continuous   [REPO] [FILE filename]  SUF suffix  [FILE path snippet]... [FILE path]  PRE lead
    *_with_path      as psm and spm, which without snippets call the cursor's file `filename`, but always with its path
    llama_*          as psm and spm, but the cursor's file is always called `filename`, as in llama-server
    prefix_only      [# path snippet]... [# path]  prefix

The lead is the text just before the cursor, which stands where the model's answer goes on from it. A layout without a
lead ends its prefix at the cursor and always has the middle marker, whatever its format.
"""

from dataclasses import dataclass

from repotune.core.config.sections import FimOrder


@dataclass(frozen=True)
class PromptFormat:
    name: str
    order: FimOrder
    names_file: bool = True
    """True if the cursor's file has its real path after the snippets. A path names the package, and often the class."""
    always_names_file: bool = False
    """True if it has its path without snippets too, as in the data of a base that came with FIM training."""
    whole_lead: bool = False
    """True if all of the prefix is the lead, so that no marker stands between the cursor and the code above it."""
    continuous: bool = False
    """True if the answer goes on from the prefix with no middle marker, and the snippets come after the suffix.

    Changing the snippets then keeps the suffix cached. Only a base that is taught its markers can learn this.
    """


PREFIX_ONLY = PromptFormat("prefix_only", "prefix_first")
PSM = PromptFormat("psm", "prefix_first")
SPM = PromptFormat("spm", "suffix_first")
PSM_WITH_PATH = PromptFormat("psm_with_path", "prefix_first", always_names_file=True)
SPM_WITH_PATH = PromptFormat("spm_with_path", "suffix_first", always_names_file=True)
SPM_CONTINUOUS = PromptFormat("spm_continuous", "suffix_first", whole_lead=True, continuous=True)
LLAMA_PSM = PromptFormat("llama_psm", "prefix_first", names_file=False)
LLAMA_SPM = PromptFormat("llama_spm", "suffix_first", names_file=False)
LLAMA_SPM_WHOLE_LEAD = PromptFormat("llama_spm_whole_lead", "suffix_first", names_file=False, whole_lead=True)

FORMATS = (
    PREFIX_ONLY,
    PSM,
    SPM,
    PSM_WITH_PATH,
    SPM_WITH_PATH,
    SPM_CONTINUOUS,
    LLAMA_PSM,
    LLAMA_SPM,
    LLAMA_SPM_WHOLE_LEAD,
)


def format_named(name: str) -> PromptFormat:
    for known in FORMATS:
        if known.name == name:
            return known
    raise ValueError(f"there is no prompt format called {name!r}")


def fim_format(order: FimOrder, with_path: bool = False) -> PromptFormat:
    """Return the format for a model that came with FIM training in this order."""
    if with_path:
        return PSM_WITH_PATH if order == "prefix_first" else SPM_WITH_PATH
    return PSM if order == "prefix_first" else SPM


def llama_server_format(trained: PromptFormat) -> PromptFormat:
    """Return the format in which llama-server's `/infill` asks a model that was trained in `trained`."""
    if trained == PREFIX_ONLY:
        return PREFIX_ONLY
    if trained.order == "prefix_first":
        return LLAMA_PSM
    return LLAMA_SPM_WHOLE_LEAD if trained.whole_lead else LLAMA_SPM
