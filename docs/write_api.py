"""Writes api.md from the public names' docstrings: python docs/write_api.py"""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

PUBLIC = {
    "experiments": "fit compare tune evaluate load_run run:Run",
    "edge": "load_model Model Model.score_clip Detector Detector.feed Detector.finish Detector.run Event",
    "corpora": "read_audio read_corpus",
    "features": "FeatureExtractor FeatureExtractor.transform frame_tracks",
    "hierarchy": "CascadeClassifier CascadeClassifier.fit CascadeClassifier.predict_layers CascadeClassifier.novelty",
    "configs": "load_task VoxError",
}
PUBLIC["experiments"] += "".join(
    f" run:Run.{name}" for name in "metrics events breakdown across caveats scores".split()
)
OPENING = """# API reference

For a guided tour, see [Python use](python.md). This page is made from the docstrings by `python docs/write_api.py`.
"""


def public_names():
    for package, names in PUBLIC.items():
        for name in names.split():
            module, _, attribute = name.rpartition(":")
            yield package, attribute, resolve_name(f"voxcascade.{package}{'.' if module else ''}{module}:{attribute}")


def parameters(thing):
    """Those that a caller passes. A record, such as `Event`, has attributes instead."""
    if (
        isinstance(thing, property)
        or hasattr(thing, "__dataclass_fields__")
        or ValueError in getattr(thing, "__mro__", ())
    ):
        return None
    return [own for own in inspect.signature(thing).parameters.values() if own.name != "self"]


def call(name, thing):
    def spelt(parameter):
        if parameter.kind is parameter.VAR_KEYWORD:
            return f"**{parameter.name}"
        if parameter.default is parameter.empty:
            return parameter.name
        return f"{parameter.name}={'...' if callable(parameter.default) else repr(parameter.default)}"

    if (own := parameters(thing)) is None:
        return name
    by_place = [spelt(each) for each in own if each.kind is each.POSITIONAL_OR_KEYWORD]
    by_name = [spelt(each) for each in own[len(by_place) :]]
    return f"{name}({', '.join([*by_place, '*', *by_name] if by_name else by_place)})"


def markdown(docstring):
    summary, *sections = re.split(r"\n\n(\w+)\n-+\n", docstring)
    parts = [summary]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            parts.append(f"```pycon\n{body}\n```")
            continue
        items = []
        for heading, text in re.findall(r"^(\S.*)((?:\n .*)*)", body, re.M):
            name, _, kind = heading.partition(" : ")
            label = name if title == "Returns" else f"`{name}`" + (f" ({kind})" if kind else "")
            items.append(f"- {label}" + (f": {' '.join(text.split())}" if text else ""))
        parts += [f"{title}:", "\n".join(items)]
    return "\n\n".join(parts)


def page():
    parts, last = [OPENING.strip()], None
    for package, name, thing in public_names():
        if package != last:
            parts.append(f"## voxcascade.{package}")
            last = package
        parts += [
            f"{'####' if '.' in name else '###'} {name}",
            f"`{call(name, thing)}`",
            markdown(inspect.getdoc(thing)),
        ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
