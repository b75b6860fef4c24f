"""The paper's text from the notebooks' results, and that text as one HTML file."""

import re
from base64 import b64encode
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt

HERE = Path(__file__).resolve().parent

_FORMS = {"n": ",.0f", "tenths": ",.1f", "percent": ".0%"}


def _known(value: Any) -> Any:
    if value is None:
        raise ValueError("the text needs a figure that is not known")
    return value


def _formatted(form: str, value: float) -> str:
    return format(_known(value), form)


def as_markdown(results: dict[str, Any]) -> str:
    """Fill the paper's template with the results."""
    templates = Environment(
        loader=FileSystemLoader(HERE),
        undefined=StrictUndefined,
        finalize=_known,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {name: partial(_formatted, form) for name, form in _FORMS.items()}
    return templates.get_template("paper.md.jinja").render(**results, **results["claims"])


def as_html(text: str, folder: Path) -> str:
    """Return the paper as a page that holds its figures, whose paths start from `folder`. Wide tables scroll."""
    markdown = MarkdownIt("commonmark", {"html": False, "typographer": True}).enable(["table", "smartquotes"])
    markdown.add_render_rule("table_open", lambda *_: '<div class="table" tabindex="0"><table>\n')
    markdown.add_render_rule("table_close", lambda *_: "</table></div>\n")
    tokens = markdown.parse(text)
    for before, token in pairwise(tokens):
        if before.type == "heading_open":
            before.attrs["id"] = re.sub(r"[^\w -]", "", token.content.lower()).replace(" ", "-")
        for image in (child for child in token.children or () if child.type == "image"):
            data = (folder / str(image.attrs["src"])).read_bytes()
            image.attrs["src"] = f"data:image/svg+xml;base64,{b64encode(data).decode()}"
    page = Environment(loader=FileSystemLoader(HERE), autoescape=True, keep_trailing_newline=True)
    body = markdown.renderer.render(tokens, markdown.options, {})
    return page.get_template("paper.html.jinja").render(title=tokens[1].content, body=body)
