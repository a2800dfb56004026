// The report's slice: some bins of one column, and the curves of their rows.
import { formatCount, unpack } from "./arrays.js";
import { button, element, menu } from "./dom.js";

/** @import {Curves, Ruler} from "./chart-types.js" */

/**
 * @typedef {object} BinnedColumn
 * @property {string} name
 * @property {string[]} captions
 * @property {string[][]} conditions of each bin and, for ranges, of it with the next 1, 2, ... bins
 * @property {number[]} rows
 * @property {number[]} shares of the weight
 * @property {import("./arrays.js").Packed} shifts (bins, values) its curves less those of all rows
 * @property {import("./arrays.js").Packed} bars (bins, bars of every ruler)
 */
/** @typedef {{column: BinnedColumn, bins: number[]}} Slice */

/** @param {number[]} amounts @param {number[]} bins */
function total(amounts, bins) {
  return bins.reduce((sum, bin) => sum + amounts[bin], 0);
}

/**
 * A weighted sum of some rows of a table, handed out a piece at a time.
 * @param {import("./arrays.js").Packed} packed @param {Slice} slice @param {(bin: number) => number} factor
 */
function combined(packed, { column, bins }, factor) {
  const table = unpack(packed);
  const sums = new Float64Array(table.length / column.rows.length);
  for (const bin of bins) {
    const [first, times] = [bin * sums.length, factor(bin)];
    for (let i = 0; i < sums.length; i++) sums[i] += times * table[first + i];
  }
  let used = 0;
  return (/** @type {number} */ length) => sums.subarray(used, (used += length));
}

/** @param {Curves[][]} charts of all rows, by output @param {Ruler[]} rulers @param {Slice} slice */
export function slicedCharts(charts, rulers, slice) {
  const { column, bins } = slice;
  const [rows, share] = [total(column.rows, bins), total(column.shares, bins)];
  const nextShift = combined(column.shifts, slice, (bin) => column.shares[bin] / share);
  const nextBars = combined(column.bars, slice, () => 1);
  const allBars = rulers.map((ruler) => nextBars(ruler.bars.length));
  return charts.map((own) =>
    own.map((chart, i) => {
      const bars = allBars[i];
      const lines = chart.lines.map((line) => {
        const values = nextShift(line.values.length).map((shift, k) => shift + line.values[k]);
        return { ...line, name: line.role === "main" ? "slice" : line.name, values, rows, bars };
      });
      const everyone = chart.lines.filter((line) => line.role === "main");
      lines.push(...everyone.map((line) => /** @type {any} */ ({ ...line, role: "reference" })));
      return { ...chart, lines, bars };
    }),
  );
}

/** One text for each run of neighbouring ranges, or for each label. @param {Slice} slice */
function conditions({ column, bins }) {
  const texts = [];
  for (let i = 0; i < bins.length; i++) {
    const runs = column.conditions[bins[i]];
    let more = 0;
    for (; more + 1 < runs.length && bins[i + 1] === bins[i] + 1; i++) more++;
    texts.push(runs[more]);
  }
  return texts;
}

/**
 * The bins are buttons, so a finger that scrolls over them chooses nothing.
 * @param {BinnedColumn[]} columns @param {number} nRows @param {(slice: Slice | null) => void} onchange
 */
export function slicer(columns, nRows, onchange) {
  let [column] = columns;
  /** @type {number[]} */
  let bins = [];
  /** Where a drag of the mouse began. @type {number | null} */
  let anchor = null;
  const count = element("span", { className: "treeexplore-status" });
  const words = element("span", { className: "treeexplore-slice-words" });
  const clear = button("Clear", () => choose([]));
  const binsNode = element("div", { className: "treeexplore-bins" });

  /** @param {number[]} chosen */
  function choose(chosen) {
    bins = chosen.sort((a, b) => a - b);
    [...binsNode.children].forEach((node, bin) => (node.ariaPressed = String(bins.includes(bin))));
    const rows = bins.length ? total(column.rows, bins) : nRows;
    count.textContent = `${formatCount(rows)} of ${formatCount(nRows)} rows`;
    words.textContent = bins.length ? conditions({ column, bins }).join(" or ") : "";
    clear.hidden = !bins.length;
    onchange(bins.length ? { column, bins } : null);
  }

  /** @param {string} caption @param {number} bin */
  function binButton(caption, bin) {
    const node = button(caption, () =>
      choose(bins.includes(bin) ? bins.filter((other) => other !== bin) : [...bins, bin]),
    );
    node.append(element("span", {}, formatCount(column.rows[bin])));
    node.style.setProperty("--share", `${(100 * column.rows[bin]) / Math.max(...column.rows)}%`);
    node.onmousedown = () => (anchor = bin);
    node.onmouseenter = ({ buttons }) => {
      const from = (anchor = buttons ? anchor : null);
      if (from !== null) choose([...column.rows.keys()].filter((k) => (k - from) * (k - bin) <= 0));
    };
    return node;
  }

  /** @param {number} index */
  function showColumn(index) {
    column = columns[index];
    binsNode.replaceChildren(...(column?.captions.map(binButton) ?? []));
    choose([]);
  }

  const names = columns.map(({ name }) => name);
  const picker = element(
    "div",
    { className: "treeexplore-slicer", hidden: !columns.length },
    element(
      "div",
      { className: "treeexplore-row" },
      element("label", {}, element("b", {}, "Slice the rows by "), menu(names, showColumn)),
      element("span", { className: "treeexplore-note" }, "Choose bins to see their own curves."),
    ),
    binsNode,
  );
  const status = element("div", { className: "treeexplore-slice", role: "status" });
  status.append(count, words, clear);
  window.addEventListener("mouseup", () => (anchor = null));
  showColumn(0);
  return [picker, status];
}
