"""Next edits in the servers: Zed's and Continue's prompts, an LSP code action, and two methods for plugins."""

from repotune.features.edits.actions import add_edit_actions
from repotune.features.edits.documents import OpenDocuments
from repotune.features.edits.inline_edits import add_inline_edits
from repotune.features.edits.jobs import rewrite_if_asked
from repotune.features.edits.word_edits import add_word_edits
from repotune.serve.extension import Extension
from repotune.serve.protocols.lsp import EditorServer


def add_next_edits(server: EditorServer) -> None:
    documents = OpenDocuments(server)
    add_edit_actions(documents)
    add_inline_edits(documents)
    add_word_edits(documents)


EDIT_EXTENSION = Extension(rewrite_if_asked, add_next_edits)
