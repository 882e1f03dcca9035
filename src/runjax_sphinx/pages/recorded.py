"""Output that was recorded on hardware which a build may lack, and that pages show lines of.

Each folder in ``docs/records`` holds the output of one machine, and ``machine.txt`` describes it.
"""

from collections.abc import Iterator
from pathlib import Path

from runjax.text import read_text
from runjax_sphinx.pages.blocks import Block, Page


def machine(block: Block, page: Page) -> str:
    """For example ``on one NVIDIA H100, 2 January 2027``."""
    return read_text(_file(block, page).with_name("machine.txt")).strip()


def problems(block: Block, page: Page) -> Iterator[str]:
    """A block must have whole lines of its file, in their order. ``...`` stands for others."""
    name = block.options["recorded"]
    if block.language != "text":
        yield "only output can be recorded, in a text fence"
        return
    try:
        machine(block, page)
        remaining = (line.rstrip() for line in read_text(_file(block, page)).splitlines())
    except ValueError as error:
        yield f"records/{name}, or the machine.txt beside it, {error}"
        return
    for line in block.text.splitlines():
        if line != "..." and line.rstrip() not in remaining:
            yield f"records/{name} does not have this line here: {line}"
            return


def _file(block: Block, page: Page) -> Path:
    return page.docs / "records" / block.options["recorded"]
