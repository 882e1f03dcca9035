"""The Sphinx extension behind the runjax site.

The noxfile imports parts of this package before anything is installed, so this module
imports Sphinx only when Sphinx calls it.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sphinx.application import Sphinx
    from sphinx.util.typing import ExtensionMetadata


def setup(app: "Sphinx") -> "ExtensionMetadata":
    from runjax_sphinx.extension.hooks import connect

    connect(app)
    # A page with timings must never run beside another: Sphinx warns of -j, and that is fatal.
    return {"parallel_read_safe": False, "parallel_write_safe": True}
