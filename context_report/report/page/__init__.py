"""A report as one HTML file. Statements go in as JSON, and the page's script only ever makes text nodes of them."""

import hashlib
from base64 import b64encode
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from context_report._version import __version__
from context_report.report.overview import Reading
from context_report.report.page.contents import page_contents


def html_report(reading: Reading) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, keep_trailing_newline=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    style, script = _asset("page.css"), "\n".join(map(_asset, ("elements.js", "charts.js", "views.js")))
    return environment.from_string(_asset("page.html")).render(
        contents=page_contents(reading),
        signature_notice=reading.signature_notice,
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        version=__version__,
    )


def _asset(name: str) -> str:
    return (files(__name__) / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return b64encode(hashlib.sha256(text.encode()).digest()).decode()
