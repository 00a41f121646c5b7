"""Next edits in the servers: our own route, Zed's and Continue's prompts, and an LSP code action."""

from repotune.features.edits.actions import add_edit_actions
from repotune.features.edits.jobs import rewrite_if_asked
from repotune.features.edits.routes import router
from repotune.serve.extension import Extension

EDIT_EXTENSION = Extension(router, rewrite_if_asked, add_edit_actions)
