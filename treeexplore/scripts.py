"""The browser's side: the modules in js/src, joined on demand, so nobody needs Node."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

_PACKAGE = Path(__file__).parent
# A wheel carries the modules inside the package; a checkout has them beside it.
FOLDER = _PACKAGE / "js" if (_PACKAGE / "js").is_dir() else _PACKAGE.parent / "js" / "src"
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+)\.js";\n', re.MULTILINE)


@cache
def script(entry: str, start: str = "") -> str:
    """One module that holds ``entry`` and all that it imports, followed by ``start``.

    This relies on the modules using only named imports, and distinct top-level names.
    """
    texts: dict[str, str] = {}

    def add(name: str) -> None:
        text = (FOLDER / f"{name}.js").read_text(encoding="utf-8")
        for imported in _IMPORT.findall(text):
            if imported not in texts:
                add(imported)
        texts[name] = _IMPORT.sub("", text)

    add(entry)
    return "\n".join([*texts.values(), start])


def widget_script(entry: str, render: str) -> str:
    return script(entry, f"export default {{ render: {render} }};")


@cache
def stylesheet() -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.css")))


def packed(values: Any, dtype: str) -> dict[str, Any]:
    """An array in the form that ``unpack`` in arrays.js reads."""
    with np.errstate(over="ignore"):
        return {"dtype": dtype, "bytes": np.asarray(values).astype(f"<{dtype}").tobytes()}
