"""The table of stored records. To change one, append an upgrade to its entry, which raises its version."""

from repotune.core.migrations import to_version_2, to_version_3
from repotune.core.storage import Format

RUN = Format("repotune-run", (to_version_2.run,))
ASSESSMENT = Format("repotune-assessment")
POINTER = Format("repotune-generations", (to_version_2.pointer,))
LAYOUT = Format("repotune-layout", (to_version_2.layout_file,))
DIGESTS = Format("repotune-digests")
LEARNED = Format("repotune-learned")
CORPUS = Format("repotune-corpus", (to_version_2.corpus, to_version_3.corpus))
REPORT = Format("repotune-report", (to_version_2.report,))
TABLES = Format("repotune-tables", (to_version_2.tables,))
HISTORY = Format("repotune-history")
CHECKPOINT = Format("repotune-checkpoint")
SHARDS = Format("repotune-shards")
PRETRAINING = Format("repotune-pretraining")
TRIPLES = Format("repotune-triples")
DRAFT_PLAN = Format("repotune-draft-plan")
DRAFT_HEAD = Format("repotune-draft-head")
DEFAULT_BASE = Format("repotune-default-base")
BLOCK_TRIAL = Format("repotune-block-trial")
SWITCHES = Format("repotune-switches")
PLUGIN = Format("repotune-plugin")
