// The table of the features' importance.
import { formatNumber } from "./arrays.js";
import { element } from "./dom.js";
import { note, panel, setText } from "./panel.js";
import { clickableTable } from "./table.js";

/** @typedef {{title: string, values: Float64Array, errors: Float64Array | null}} Measure */

/** A number on a bar, and its standard error if it is from samples. @param {Measure} measure */
function cells({ values, errors }) {
  const largest = Math.max(...values) || 1;
  return Array.from(values, (value, i) => {
    const error = errors?.[i] ? ` ± ${formatNumber(errors[i], 2)} (sampled)` : "";
    const text = formatNumber(Math.abs(value) < 1e-9 * largest ? 0 : value, 3) + error;
    const node = element("div", { className: "treeexplore-measure" }, text);
    node.style.setProperty("--share", `${(100 * Math.max(value, 0)) / largest}%`);
    return node;
  });
}

export default panel("importance", ({ el, ask, follow }) => {
  const [remarks, table] = [note(), element("div")];
  el.classList.add("treeexplore-importance");
  el.append(remarks, table);
  follow(({ note, features, titles, marked, columns }) => {
    setText(remarks, note);
    if (!columns) return table.replaceChildren();
    /** @type {HTMLElement[][]} */
    const measures = columns.map(cells);
    const data = {
      headers: ["Feature", ...columns.map((/** @type {Measure} */ { title }) => title)],
      rows: titles.map((/** @type {string} */ title, /** @type {number} */ i) => [
        marked.includes(features[i]) ? element("b", {}, title) : title,
        ...measures.map((column) => column[i]),
      ]),
    };
    table.replaceChildren(clickableTable(data, (i) => ask("focus", { feature: features[i] })));
  });
});
