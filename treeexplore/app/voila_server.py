"""Voila as ``serve`` runs it, in a process of its own: ``python -m`` this module."""

from collections.abc import AsyncIterator
from typing import Any

import voila.handler
from voila.app import main
from voila.notebook_renderer import NotebookRenderer

_FAILED = """<script>
document.getElementById("loading")?.remove();
document.body.append(Object.assign(document.createElement("p"), {
  role: "alert",
  style: "margin: 3em; font: 16px sans-serif; color: var(--jp-content-font-color1, CanvasText)",
  textContent: "The dashboard could not start, because its Python process stopped. The server " +
    "may be short of memory. Reload to try again; the server's terminal has the details.",
}));
</script>"""


class Renderer(NotebookRenderer):  # type: ignore[misc]
    """Voila drops an error that it meets while it renders, and leaves the page on "Running"."""

    async def generate_content_generator(self, *arguments: Any) -> AsyncIterator[tuple[str, Any]]:
        try:
            async for piece in super().generate_content_generator(*arguments):
                yield piece
        except Exception as error:
            self.log.error("A visitor's kernel failed: %s", error)
            yield _FAILED, None

    async def _jinja_cell_generator(self, *arguments: Any) -> AsyncIterator[Any]:
        async for cell in super()._jinja_cell_generator(*arguments):
            if not cell.source:  # Voila's stand-in for a cell whose kernel died
                raise RuntimeError("It died while it loaded the files.")
            yield cell


if __name__ == "__main__":
    voila.handler.NotebookRenderer = Renderer  # Voila has no setting for it
    main()
