"""The browser's side: the modules in js/src, sent as they are, so nobody needs Node."""

import base64
import json
import re
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np

_PACKAGE = Path(__file__).parent
# A wheel carries the modules inside the package; a checkout has them beside it.
FOLDER = _PACKAGE / "js" if (_PACKAGE / "js").is_dir() else _PACKAGE.parent / "js" / "src"
# The end of an import or a re-export, as Prettier writes it. JSDoc's import("...") does not match.
_SPECIFIER = re.compile(r'(?:(?<=^import )|(?<= from ))"\./([\w-]+)\.js"(?=;$)', re.MULTILINE)


@cache
def script(entry: str, start: str = "") -> str:
    """One script that loads the module ``entry``. As a widget, it renders as its default export.

    ``start`` is code to add to the end of ``entry``. Every module stays a module of its own, which
    the browser links (see link.js). Modules cannot import each other in a circle.
    """
    pieces: dict[str, list[str]] = {}
    waiting = [entry]
    while waiting:
        name = waiting.pop()
        if name not in pieces:
            pieces[name] = _SPECIFIER.split(_source(name))
            waiting += pieces[name][1::2]
    pieces[entry][-1] += start
    order = TopologicalSorter({name: own[1::2] for name, own in pieces.items()}).static_order()
    modules = inline_json([(name, pieces[name]) for name in order])
    return f"{_source('link')}\nexport default asWidget(link({modules}));"


@cache
def stylesheet() -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.css")))


def packed(values: Any, dtype: str) -> dict[str, Any]:
    """An array in the form that ``unpack`` in arrays.js reads."""
    with np.errstate(over="ignore"):
        return {"dtype": dtype, "bytes": np.asarray(values).astype(f"<{dtype}").tobytes()}


def inline_json(value: Any) -> str:
    """JSON that no text in it can break out of a script element. Bytes become ``{"base64": …}``."""
    text = json.dumps(value, default=lambda raw: {"base64": base64.b64encode(raw).decode()})
    return text.replace("<", "\\u003c")


def _source(name: str) -> str:
    return (FOLDER / f"{name}.js").read_text(encoding="utf-8")
