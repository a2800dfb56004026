// A chart's numbers as a table.
import { formatValue, formatWeight, valueRange } from "./chart-scales.js";
import { element } from "./dom.js";

/** @import {Curves, Ruler} from "./chart-types.js" */

/** @param {Curves} chart @param {Ruler} ruler */
export function numbersTable(chart, ruler) {
  const range = valueRange(chart, ruler, ruler.extent);
  const bars = ruler.kind === "categories" ? (chart.bars ?? ruler.bars) : null;
  /** @param {"th" | "td"} tag @param {string[]} texts */
  const row = (tag, texts) => element("tr", {}, ...texts.map((text) => element(tag, {}, text)));
  /** @param {string} label @param {number} point */
  const numbers = (label, point) =>
    row("td", [
      label,
      ...chart.lines.map((line) => formatValue(line.values[point], range)),
      ...(bars ? [formatWeight(bars[point])] : []),
    ]);
  const body = element("tbody");
  for (const cell of chart.order ?? ruler.cells.keys())
    body.append(numbers(ruler.labels[cell], ruler.cells[cell]));
  if (ruler.missing !== null) body.append(numbers("missing", ruler.missing));
  const names = chart.lines.map((line) => line.name || chart.yTitle);
  const head = element(
    "thead",
    {},
    row("th", [ruler.key, ...names, ...(bars ? [chart.barsName] : [])]),
  );
  return element("table", {}, head, body);
}
