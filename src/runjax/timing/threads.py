"""What other threads may be using. Writing that back would undo their work."""

import sys
import sysconfig
import threading
import traceback
from typing import Any

from runjax.timing import arrays

_PACKAGES = {"threading", "_thread", "queue", "_queue", "concurrent", "multiprocessing"}


def _is_library_file(path: str) -> bool:
    is_installed = "site-packages" in path or "dist-packages" in path
    return is_installed or path.startswith((sysconfig.get_path("stdlib"), "<frozen"))


def is_from_library(item: Any) -> bool:
    """Whether an object's class comes with Python or an installed package."""
    kind = type(item)
    if arrays.package(kind) in sys.stdlib_module_names:
        return True
    return _is_library_file(getattr(sys.modules.get(kind.__module__), "__file__", None) or "")


def is_primitive(kind: type) -> bool:
    """Whether this is a lock, a queue, a thread or the like."""
    return arrays.package(kind) in _PACKAGES


def held_by_other_threads() -> list[Any]:
    """The variables of the user's own functions that are running in other threads."""
    values: list[Any] = []
    for thread, innermost in sys._current_frames().items():
        if thread in (threading.get_ident(), threading.main_thread().ident):
            continue
        for frame, _ in traceback.walk_stack(innermost):
            if not _is_library_file(frame.f_code.co_filename):
                values += frame.f_locals.values()
                values += map(frame.f_globals.get, frame.f_code.co_names)
    return values
