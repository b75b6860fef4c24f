"""Renders a report as one HTML file.

Statements go in as JSON, and the page's script only ever makes text nodes of them.
"""

import hashlib
from base64 import b64encode
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from context_report._version import __version__
from context_report.report.inputs import ReportInput
from context_report.report.page.contents import page_contents


def html_report(report: ReportInput) -> str:
    """Return the page, with its style, script and data inside it."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, keep_trailing_newline=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    style, script = _asset("page.css"), "\n".join(map(_asset, ("elements.js", "charts.js", "marks.js", "views.js")))
    return environment.from_string(_asset("page.html")).render(
        contents=page_contents(report),
        signature_notice=report.signature_notice,
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        version=__version__,
    )


def _asset(name: str) -> str:
    return (files(__name__) / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    """Return the hash by which the page's content security policy allows its own style or script."""
    return b64encode(hashlib.sha256(text.encode()).digest()).decode()
