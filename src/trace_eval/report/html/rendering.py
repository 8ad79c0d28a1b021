"""Sets up Jinja. Every value that a template writes is escaped, and none is marked as safe."""

from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from trace_eval.report import figures, learning, review
from trace_eval.report.html import charts, text
from trace_eval.report.overview import origin_of


@cache
def environment(*packages: str) -> Environment:
    """Returns an environment that loads the templates of these packages and the shared ones."""
    made = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in (*packages, "trace_eval.report.html")]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.globals.update(f=figures, text=text, charts=charts, review=review, learning=learning, origin_of=origin_of)
    made.filters["kind"] = lambda block: type(block).__name__
    return made


@cache
def stylesheet() -> str:
    folder = files("trace_eval.report.html") / "static"
    return "".join((folder / f"{name}.css").read_text(encoding="utf-8") for name in ("base", "figures", "run"))


def _printable(value: Any) -> Any:
    if value is None:
        return ""
    return figures.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
