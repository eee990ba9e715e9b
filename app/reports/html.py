"""A `Report` as one page that needs nothing else."""

from itertools import count

from jinja2 import Environment, PackageLoader, StrictUndefined

from app import __version__
from app.reports import POLICY
from app.reports.content import Chart, Report, clipped, printable
from app.reports.drawing import colour_of, drawing
from app.reports.reproduction import Reproduction

__all__ = ["Reproduction", "render"]

_TEMPLATES = Environment(
    loader=PackageLoader("app.reports", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    # Drawings are `Markup`, a subclass, and pass untouched.
    finalize=lambda value: printable(value) if type(value) is str else value,
)
_TEMPLATES.filters["clipped"] = clipped
_TEMPLATES.tests["chart"] = lambda block: isinstance(block, Chart)


def render(report: Report, reproduction: Reproduction) -> str:
    numbers = count(1)
    with drawing() as draw:
        return _TEMPLATES.get_template("report.html").render(
            report=report,
            reproduction=reproduction,
            draw=lambda chart: draw(chart, next(numbers)),
            colour_of=colour_of,
            policy=POLICY,
            version=__version__,
        )
