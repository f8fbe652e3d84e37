"""The page templates. All text is escaped, and figures are images, so nothing in a label can run."""

import base64
import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ..support.text import clock
from .tables import percent


def _image(svg: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _breakable(text: str) -> Markup:
    """A long name such as cascade/embedding:openai/whisper-base may wrap at its joints."""
    return Markup("<wbr>").join(re.split(r"(?<=[/:])", text))


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"image": _image, "percent": percent, "clock": clock, "breakable": _breakable}
    return environment.get_template(template).render(**values)
