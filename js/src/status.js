// The row count, the slice's chips, progress and errors.
import { button, element } from "./dom.js";

/** @param {import("./dom.js").Mount} mount */
export function renderStatus({ model, el }) {
  const count = element("span", { className: "treeexplore-status", role: "status" });
  const chips = element("span", { className: "treeexplore-chips" });
  const note = element("span", { className: "treeexplore-note" });
  const progress = element("progress", { max: 1 });
  const task = element("span");
  const busy = element("span", { className: "treeexplore-busy" }, task, progress);
  const error = element("div", { className: "treeexplore-error", role: "alert" });
  el.classList.add("treeexplore", "treeexplore-statusbar");
  el.append(count, chips, note, busy, error);

  /** @param {string} text @param {object} removal @param {string} [kind] */
  const chip = (text, removal, kind = "") =>
    element(
      "span",
      { className: `treeexplore-chip ${kind}`, title: text },
      element("span", {}, text),
      button("×", () => model.send(removal), "Remove"),
    );

  let shownChips = "";
  const show = () => {
    const state = model.get("state");
    if (!state.chips) return;
    count.textContent = state.text;
    note.textContent = state.note;
    error.textContent = state.error;
    error.hidden = !state.error;
    task.textContent = state.task;
    progress.value = state.progress;
    busy.style.visibility = state.task ? "visible" : "hidden";
    // Rebuilding the buttons for a mere change of progress would swallow a click on one.
    const wanted = JSON.stringify([state.chips, state.pinned]);
    if (wanted === shownChips) return;
    shownChips = wanted;
    chips.replaceChildren(
      ...state.chips.map((/** @type {string} */ text, /** @type {number} */ i) =>
        chip(text, { ask: "remove", chip: i }),
      ),
    );
    if (state.chips.length) chips.append(button("Clear", () => model.send({ ask: "clear" })));
    if (state.chips.length && state.live) {
      chips.append(
        button(
          "Pin",
          () => model.send({ ask: "pin" }),
          "Keep this slice's curves, to compare with the next",
        ),
      );
    }
    if (state.pinned) chips.append(chip(`pinned: ${state.pinned}`, { ask: "unpin" }, "pinned"));
  };
  model.on("change:state", show);
  show();
  model.send({ ask: "shown" });
}
