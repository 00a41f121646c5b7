"""Next edits in the servers: Zed's and Continue's prompts, and an LSP code action."""

from repotune.features.edits.actions import add_edit_actions
from repotune.features.edits.jobs import rewrite_if_asked
from repotune.serve.extension import Extension

EDIT_EXTENSION = Extension(rewrite_if_asked, add_edit_actions)
