import { formatCount, formatNumber } from "./arrays.js";
import { element } from "./dom.js";

/**
 * A table whose rows can be clicked, or entered from the keyboard.
 * @param {{headers: string[], rows: (string | number | Node)[][]}} data @param {(row: number) => void} open
 */
export function clickableTable({ headers, rows }, open) {
  const align = (/** @type {unknown} */ value) => ({
    className: typeof value === "number" ? "number" : "",
  });
  const text = (/** @type {string | number | Node} */ value) =>
    typeof value !== "number"
      ? value
      : Number.isInteger(value)
        ? formatCount(value)
        : formatNumber(value, 3);
  const head = element(
    "tr",
    {},
    ...headers.map((name, i) => element("th", align(rows[0]?.[i]), name)),
  );
  const body = rows.map((row, i) =>
    element(
      "tr",
      {
        tabIndex: 0,
        onclick: () => open(i),
        onkeydown: (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && open(i),
      },
      ...row.map((value) => element("td", align(value), text(value))),
    ),
  );
  const table = element("table", {}, element("thead", {}, head), element("tbody", {}, ...body));
  return element("div", { className: "treeexplore-table" }, table);
}
