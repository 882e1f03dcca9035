"""Making sure that Ctrl+C stops a command that runs JAX in its own process.

Python raises ``KeyboardInterrupt`` in whatever code runs next. If that is a callback, such as the
one that JAX adds to every garbage collection, Python reports the exception and carries on. An
extension module that is being imported can also turn it into an ``ImportError``.
"""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def remembered() -> Iterator[Callable[[], None]]:
    """Yield a function that raises ``KeyboardInterrupt`` if Ctrl+C has been pressed in the block.

    The end of the block does the same, in place of any other exception.
    """
    pressed = False
    report = sys.unraisablehook

    def on_interrupt(*_: object) -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    def report_others(lost: "sys.UnraisableHookArgs") -> None:
        if lost.exc_type is not KeyboardInterrupt:
            report(lost)

    def stop_if_pressed() -> None:
        if pressed:
            raise KeyboardInterrupt

    handler = signal.getsignal(signal.SIGINT)
    if handler is not signal.SIG_IGN:  # as it is for a script's background commands
        signal.signal(signal.SIGINT, on_interrupt)
    sys.unraisablehook = report_others
    try:
        yield stop_if_pressed
    finally:
        sys.unraisablehook = report
        signal.signal(signal.SIGINT, handler)
        stop_if_pressed()
