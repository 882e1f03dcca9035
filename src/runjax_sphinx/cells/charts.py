"""Charts as inline SVG, each followed by a key that explains its error bars.

Horizontal positions are percentages, so a chart fills any width while its text keeps its size.
Colours come from ``timings.css``, and follow the theme.
"""

import math
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement

from runjax.timing.present import quantity
from runjax.timing.stats import Estimate
from runjax.timing.traces import Span, merge

_ROW = 42  # pixels
_LINEAR_UP_TO = 25  # times between the longest bar and the shortest that can still be read
_ARROWS = {"right": "0,0 -8,-5 -8,5", "up": "0,0 -5,8 5,8", "down": "0,0 -5,-8 5,-8"}
_ARROW_KEY = " An arrow marks an interval that continues beyond the chart."


def times(entries: Mapping[str, Estimate]) -> list[Element]:
    """Bars on a linear scale, or dots on a logarithmic one if some bars would be too short."""
    said = "; ".join(f"{name}, {quantity(time.median)}" for name, time in entries.items())
    medians = [time.median for time in entries.values()]
    svg = _svg(_ROW * len(entries), f"Chart of the time a call takes; less is faster. {said}.")
    for row, (name, time) in enumerate(entries.items()):
        _add(svg, "text", "", name, x=0, y=_ROW * row + 15)
        _add(svg, "text", "end", quantity(time.median), x="100%", y=_ROW * row + 15)
    if max(medians) <= _LINEAR_UP_TO * min(medians):
        _draw_bars(svg, list(entries.values()))
        key = "Bars are median times, so shorter is faster."
    else:
        _draw_dots(svg, list(entries.values()))
        key = "Dots are median times on a logarithmic scale, so further left is faster."
    return [svg, _key(svg, f"{key} Error bars are 95% confidence intervals.")]


def _draw_bars(svg: Element, entries: Sequence[Estimate]) -> None:
    # One very wide interval must not shrink all the bars.
    edge = min(max(time.high for time in entries), 2 * max(time.median for time in entries))
    for row, time in enumerate(entries):
        y = _ROW * row + 27
        median, low, high = (f"{min(value / edge, 1):.2%}" for value in time)
        _add(svg, "rect", "series-0", x=0, y=y - 6, width=median, height=12)
        _add(svg, "line", "whisker", x1=low, x2=high, y1=y, y2=y)
        if time.high > edge:
            _arrow(svg, "right", high, y)


def _draw_dots(svg: Element, entries: Sequence[Estimate]) -> None:
    first = math.floor(math.log10(min(time.low for time in entries)))
    last = math.ceil(math.log10(max(time.high for time in entries)))

    def x_of(seconds: float) -> str:
        return f"{0.07 + 0.86 * (math.log10(seconds) - first) / (last - first):.2%}"

    for row, time in enumerate(entries):
        y = _ROW * row + 27
        _add(svg, "line", "grid", x1=0, x2="100%", y1=y, y2=y)
        for power in range(first, last + 1):
            _add(svg, "line", "grid", x1=x_of(10**power), x2=x_of(10**power), y1=y - 5, y2=y + 5)
        _add(svg, "circle", "series-0", cx=x_of(time.median), cy=y, r=5)
        _add(svg, "line", "whisker", x1=x_of(time.low), x2=x_of(time.high), y1=y, y2=y)
    bottom = _ROW * len(entries)
    svg.set("height", str(bottom + 16))
    step = math.ceil((last - first) / 5)  # six labels fit a phone
    for power in range(first, last + 1, step):
        value, unit = quantity(10**power).split()
        text = f"{value.partition('.')[0]} {unit}"
        _add(svg, "text", "middle", text, x=x_of(10**power), y=bottom + 10)


def speedups(
    ticks: Sequence[str], series: Mapping[str, Sequence[Estimate]], *, alt: str
) -> list[Element]:
    """Speed-ups on a logarithmic scale, with one point for each tick and a rule at 1."""
    logs = [math.log10(point.median) for points in series.values() for point in points]
    bottom, top = math.floor(min(*logs, -0.01)), math.ceil(max(*logs, 0.01))
    legend, plot = 20 * len(series) + 16, 180
    svg = _svg(legend + plot + 46, alt)

    def x_of(index: int, shift: float = 0) -> str:
        return f"{0.2 + 0.73 * index / max(len(ticks) - 1, 1) + shift:.1%}"

    def y_of(value: float) -> float:
        share = (top - math.log10(value)) / (top - bottom)
        return round(legend + plot * min(max(share, 0), 1), 1)

    for power in range(bottom, top + 1):
        y = y_of(10**power)
        _add(svg, "line", "grid" if power else "rule", x1=54, x2="100%", y1=y, y2=y)
        _add(svg, "text", "end", f"{10**power:g}×", x=50, y=y + 4)
    for index, tick in enumerate(ticks):
        _add(svg, "text", "middle", tick, x=x_of(index), y=legend + plot + 20)
    _add(svg, "text", "middle", "n", x="56%", y=legend + plot + 40)
    for number, (name, points) in enumerate(series.items()):
        style = f"series-{number}"
        shift = 0.012 * number  # so that the error bars of two series do not hide each other
        _add(svg, "line", style, x1=0, x2=28, y1=20 * number + 10, y2=20 * number + 10)
        _add(svg, "text", "", name, x=36, y=20 * number + 14)
        for index, point in enumerate(points):
            x, y = x_of(index, shift), y_of(point.median)
            if index:
                previous = y_of(points[index - 1].median)
                _add(svg, "line", style, x1=x_of(index - 1, shift), x2=x, y1=previous, y2=y)
            _add(svg, "line", "whisker", x1=x, x2=x, y1=y_of(point.low), y2=y_of(point.high))
            _add(svg, "circle", style, cx=x, cy=y, r=4)
            if point.high > 10**top:
                _arrow(svg, "up", x, legend)
            if point.low < 10**bottom:
                _arrow(svg, "down", x, legend + plot)
    key = "Points above the line at 1× are faster. Error bars are 99% confidence intervals."
    return [svg, _key(svg, key)]


def timeline(
    python: Mapping[str, Sequence[Span]], device: str, work: Sequence[Span]
) -> list[Element]:
    """A row for each name of Python's spans, and below them a row for the device's work."""
    rows = {f"Python: {name}": spans for name, spans in python.items()}
    device_row = f"Computing on {device}"
    rows[device_row] = work
    start = min(span.start for spans in rows.values() for span in spans)
    length = max(span.end for spans in rows.values() for span in spans) - start
    totals = {name: sum(span.end - span.start for span in spans) for name, spans in rows.items()}
    said = "; ".join(f"{name}, {quantity(total)}" for name, total in totals.items())
    bottom = _ROW * len(rows)
    svg = _svg(bottom + 20, f"Timeline of {quantity(length)}. The total time of each row: {said}.")
    # Thousands of operations would make the page large, so join those less than a pixel apart.
    rows[device_row] = merge(work, gap=length / 1000)
    for row, (name, spans) in enumerate(rows.items()):
        y = _ROW * row + 27
        style = "series-1" if name == device_row else "series-0 span"
        _add(svg, "text", "", name, x=0, y=y - 12)
        _add(svg, "text", "end", quantity(totals[name]), x="100%", y=y - 12)
        _add(svg, "line", "grid", x1=0, x2="100%", y1=y, y2=y)
        for span in spans:
            x, width = (span.start - start) / length, (span.end - span.start) / length
            _add(svg, "rect", style, x=f"{x:.2%}", y=y - 7, width=f"{width:.2%}", height=14)
    _add(svg, "line", "rule", x1=0, x2="100%", y1=bottom, y2=bottom)
    _add(svg, "text", "", "0", x=0, y=bottom + 16)
    _add(svg, "text", "middle", quantity(length / 2), x="50%", y=bottom + 16)
    _add(svg, "text", "end", quantity(length), x="100%", y=bottom + 16)
    key = "Time runs from left to right. The number above each row is the total time of its bars."
    return [svg, _key(svg, key)]


def _arrow(svg: Element, direction: str, x: str, y: float) -> None:
    # A polygon takes no percentages, so an inner drawing gives it its position.
    place = SubElement(svg, "svg", x=x, y=str(y), overflow="visible")
    _add(place, "polygon", "arrow", points=_ARROWS[direction])


def _key(svg: Element, text: str) -> Element:
    key = Element("p", {"class": "runjax-note"})
    key.text = text if svg.find(".//polygon") is None else text + _ARROW_KEY
    return key


def _svg(height: int, alt: str) -> Element:
    attributes = {"class": "runjax-chart", "role": "img", "aria-label": alt}
    return Element("svg", attributes, width="100%", height=str(height))


def _add(svg: Element, tag: str, style: str, text: str = "", **attributes: object) -> None:
    element = SubElement(svg, tag, {name: str(value) for name, value in attributes.items()})
    element.text = text
    if style:
        element.set("class", style)
