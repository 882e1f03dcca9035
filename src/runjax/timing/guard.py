"""Keeping the user's state safe from the first call of a timing to the last."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import TypeVar

from runjax.timing import arrays
from runjax.timing.outside import Outside
from runjax.timing.state import SavedState, shared_variables
from runjax.timing.subject import Subject
from runjax.timing.waiting import block

T = TypeVar("T")


def run(subjects: Sequence[Subject], sample: Callable[[], T], *, sketch: bool) -> T:
    """Make each subject's first call, and then return ``sample()``.

    Afterwards, what the subjects were given is as it was. A change to other arrays is an error.
    """
    roots = [root for subject in subjects for root in subject.at_risk]
    named = {name: value for subject in subjects for name, value in subject.named.items()}
    with ExitStack() as stack:
        outside = None
        if all(subject.is_pure for subject in subjects):
            saved = stack.enter_context(SavedState(roots, values=False))
        else:
            block(arrays.live())
            saved = stack.enter_context(SavedState(roots + shared_variables(), values=True))
            outside = stack.enter_context(closing(Outside(saved.objects)))

        def check(*, is_first: bool) -> None:
            if is_first:
                saved.require_no_race()
            if outside:
                outside.require_unchanged(named, is_first=is_first)

        for subject in subjects:
            subject.start(saved, partial(check, is_first=True), sketch=sketch)
        result = sample()
        check(is_first=False)
    return result
