// What the two kinds of histogram share.
import { button, element } from "./dom.js";

/** @param {import("./panel.js").Panel} panel */
export function cardTitle({ el, setup, ask }) {
  el.dataset.column = setup.title;
  return element(
    "div",
    { className: "treeexplore-card-title" },
    element("span", {}, setup.title),
    button("×", () => ask("remove", { key: setup.key }), "Remove this column"),
  );
}

/** @param {import("./panel.js").Panel} panel @param {(content: any) => void} show */
export function followCard({ setup, follow }, show) {
  follow((cards) => cards[setup.key] && show(cards[setup.key]));
}
