// The model and output in words, the row count, the slice's chips, progress and errors.
import { element } from "./dom.js";
import { panel, setText, whenChanged } from "./panel.js";

export default panel("status", ({ el, ask, follow }) => {
  const part = (/** @type {string} */ name, more = {}) =>
    element("div", { className: `treeexplore-${name}`, ...more });
  const [subject, chips, note, warnings] = ["subject", "chips", "note", "warnings"].map((name) =>
    part(name),
  );
  const count = part("status", { role: "status" });
  const error = part("error", { role: "alert", hidden: true });
  const [task, progress, busy] = [element("span"), element("progress", { max: 1 }), part("busy")];
  const [top, slice] = [part("status-line"), part("status-line")];
  busy.append(task, progress);
  top.append(subject, note, busy);
  slice.append(count, chips);
  el.classList.add("treeexplore-statusbar");
  el.append(top, slice, warnings, error);

  /**
   * The second click of a double-click would land on whatever has moved under the pointer.
   * @param {string} text @param {() => void} act @param {string} title
   */
  const once = (text, act, title) =>
    element(
      "button",
      {
        type: "button",
        title,
        onclick: (/** @type {MouseEvent} */ event) => event.detail < 2 && act(),
      },
      text,
    );
  /** @param {string} text @param {() => void} remove */
  const chip = (text, remove) =>
    element(
      "span",
      { className: "treeexplore-chip", title: text },
      element("span", {}, text),
      once("×", remove, "Remove"),
    );

  const showChips = whenChanged(
    (/** @type {[[number, string][], string | null, string]} */ [conditions, pinned, colour]) => {
      chips.replaceChildren(
        ...conditions.map(([key, text]) => chip(text, () => ask("remove", { key }))),
      );
      if (conditions.length) {
        chips.append(
          once("Clear", () => ask("clear"), "Back to all rows"),
          once("Pin", () => ask("pin"), "Keep this slice's curves, to compare with the next"),
        );
      }
      if (pinned) {
        const node = chips.appendChild(chip(`pinned: ${pinned}`, () => ask("unpin")));
        node.style.background = `color-mix(in srgb, ${colour} 25%, transparent)`;
      }
    },
  );
  const showWarnings = whenChanged((/** @type {string[]} */ texts) =>
    warnings.replaceChildren(...texts.map((text) => element("div", {}, text))),
  );

  follow((state) => {
    setText(subject, state.subject);
    setText(count, state.text);
    setText(note, state.note);
    setText(error, state.error);
    setText(task, state.task);
    error.hidden = !state.error;
    progress.value = state.progress;
    busy.style.visibility = state.task ? "visible" : "hidden";
    showChips([state.chips, state.pinned, state.pinnedColour]);
    showWarnings(state.warnings);
  });
});
