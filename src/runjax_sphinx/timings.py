"""The public address of the tables and charts, for pages that import them."""

from runjax_sphinx.cells.timings import (
    gather_records,
    saved_figures,
    show,
    show_conditions,
    show_experiment,
)

__all__ = ["gather_records", "saved_figures", "show", "show_conditions", "show_experiment"]
