// What the chart painters share: scales, ticks, colours and text that has to fit.
import { clamp, formatCount } from "./arrays.js";

/** @import {Curves, Line, Ruler, Span, Stage, Tick} from "./chart-types.js" */

export const FADED = 0.35; // the opacity of a line where its slice has no rows
export const FONT = 10.5;

/** @param {Span} domain @param {Span} pixels */
export function scale([low, high], [from, to]) {
  const factor = (to - from) / (high - low);
  return Object.assign((/** @type {number} */ value) => from + (value - low) * factor, {
    invert: (/** @type {number} */ pixel) => low + (pixel - from) / factor,
  });
}

/** How many of the ascending numbers are below `x`. @param {ArrayLike<number>} numbers @param {number} x */
export function countBelow(numbers, x) {
  let [low, high] = [0, numbers.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (numbers[middle] < x) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** With enough digits to tell values apart across the range. @param {number} value @param {Span} range */
export function formatValue(value, [low, high]) {
  if (!Number.isFinite(value)) return "–";
  return withDecimals(value, 3 - Math.floor(Math.log10(high - low || Math.abs(high) || 1)));
}

/** @param {number} value @param {number} decimals */
function withDecimals(value, decimals) {
  if (decimals > 9 || Math.abs(value) >= 1e15) return String(Number(value.toPrecision(6)));
  const digits = Math.max(0, decimals);
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  const format = (FORMATS[digits] ??= new Intl.NumberFormat("en-US", options));
  return format.format(Math.abs(value) < 0.5 * 10 ** -digits ? 0 : value);
}
/** @type {Intl.NumberFormat[]} */
const FORMATS = [];

/** Up to about `n` round numbers, and at least two if there can be. @param {Span} span @param {number} n @returns {Tick[]} */
export function roundTicks([low, high], n, leastStep = 0) {
  const power = 10 ** Math.floor(Math.log10((high - low) / n));
  const count = (/** @type {number} */ step) => Math.floor(high / step) - Math.ceil(low / step) + 1;
  const steps = [0.5, 1, 2, 5, 10, 20].map((m) => Math.max(m * power, leastStep));
  const fitting = steps.findIndex((step) => count(step) <= n + 1);
  const step = steps[fitting > 0 && count(steps[fitting]) < 2 ? fitting - 1 : fitting];
  if (!(step > 0)) return [];
  const largest = Math.max(-low, high);
  const [unit, suffix] = UNITS.find(
    ([size]) => largest >= Math.max(size, 1e4) && step >= size / 10,
  ) ?? [1, ""];
  const decimals = -Math.floor(Math.log10(step / unit) + 1e-9);
  return Array.from({ length: count(step) }, (_, i) => {
    const value = (Math.ceil(low / step) + i) * step;
    const text = value ? withDecimals(value / unit, decimals) + suffix : "0";
    return [value, largest < 1e4 ? text.replace(",", "") : text]; // years have no comma
  });
}
/** @type {[number, string][]} */
const UNITS = [
  [1e12, "T"],
  [1e9, "G"],
  [1e6, "M"],
  [1e3, "k"],
];

/**
 * As many ticks as have room.
 * @param {CanvasRenderingContext2D} context @param {Ruler} ruler @param {Span} span @param {number} width
 */
export function rulerTicks(context, { calendar, unit, isWhole }, [low, high], width) {
  const options =
    calendar?.map((ticks) => ticks.filter(([x]) => x >= low && x <= high)) ??
    [1, 2, 3, 4, 6, 9, 12].map((n) =>
      roundTicks([low / unit, high / unit], n, Number(isWhole) / unit).map(
        ([x, text]) => /** @type {Tick} */ ([x * unit, text]),
      ),
    );
  const hasRoom = (/** @type {Tick[]} */ ticks) => {
    const gap = ticks.length < 2 ? Infinity : ((ticks[1][0] - ticks[0][0]) / (high - low)) * width;
    return (
      gap >=
      widest(
        context,
        ticks.map(([, text]) => text),
      ) +
        Math.min(10 + width / 25, 45)
    );
  };
  return options.reduce((best, ticks) =>
    ticks.length > best.length && hasRoom(ticks) ? ticks : best,
  );
}

/** @param {CanvasRenderingContext2D} context @param {string[]} texts */
export function widest(context, texts) {
  context.font = `${FONT}px system-ui, sans-serif`;
  return texts.reduce((most, text) => Math.max(most, context.measureText(text).width), 0);
}

/**
 * Names cut to a width. A cut name keeps the part in which it differs from those most like it.
 * @param {CanvasRenderingContext2D} context @param {string[]} names @param {number} width
 */
export function fitNames(context, names, width) {
  const sorted = [...names].sort();
  const shared = (/** @type {string} */ a, b = "") => {
    let i = 0;
    while (i < a.length && a[i] === b[i]) i++;
    return i;
  };
  const place = new Map(sorted.map((name, i) => [name, i]));
  return names.map((name) => {
    const needed = widest(context, [name]);
    if (needed <= width) return name;
    const i = place.get(name) ?? 0;
    const differsAt = Math.max(shared(name, sorted[i - 1]), shared(name, sorted[i + 1]));
    for (let kept = Math.ceil((name.length * width) / needed); ; kept--) {
      const head = Math.floor(kept / 3);
      const from = clamp(differsAt - 2, head, name.length - (kept - head));
      const rest = name.slice(from, from + kept - head);
      const text =
        differsAt < kept - 1
          ? `${name.slice(0, kept)}…`
          : `${name.slice(0, head)}…${rest}${name.endsWith(rest) ? "" : "…"}`;
      if (kept <= 3 || widest(context, [text]) <= width) return text;
    }
  });
}

/** @param {Line} line @param {Ruler} ruler @param {Stage["theme"]} theme */
export function colourOf(line, ruler, theme) {
  const pair = line.colour ?? ruler.colours[line.role === "reference" ? "reference" : "main"];
  return pair[Number(theme.isDark)];
}

/** The distribution outside which a line fades, if it does. @param {Line} line @param {Curves} chart @param {Ruler} ruler */
export function rowsOf(line, chart, ruler) {
  const bars = line.bars ?? (line.role === "main" ? (chart.bars ?? ruler.bars) : null);
  return bars?.some(Boolean) ? bars : null;
}

/** The main line goes on top. @param {Line[]} lines */
export function backToFront(lines) {
  return ["reference", "other", "main"].flatMap((role) =>
    lines.filter((line) => line.role === role),
  );
}

/** The first and last cell that decide the picture in a span. @param {Ruler} ruler @param {Span} span @returns {Span} */
export function cellsWithin({ kind, starts, ends }, [low, high]) {
  if (kind === "categories") return [0, starts.length - 1];
  return [
    Math.max(0, countBelow(starts, low) - 1),
    Math.min(starts.length - 1, countBelow(ends, high)),
  ];
}

/** Of all that shows in a span; empty if nothing does. @param {Curves} chart @param {Ruler} ruler @param {Span} span @returns {Span} */
export function valueRange(chart, ruler, span) {
  const [first, last] = cellsWithin(ruler, span);
  let [low, high] = [Infinity, -Infinity];
  const take = (/** @type {number} */ value) => {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  };
  for (const line of chart.lines) {
    for (const values of [line.values, ...(line.band ?? []), ...(line.ice ?? [])]) {
      for (let cell = first; cell <= last; cell++) take(values[ruler.cells[cell]]);
      if (ruler.missing !== null) take(values[ruler.missing]);
    }
    if (line.marker) take(line.marker.y);
  }
  return [low, high];
}

/** With a margin. Rounding noise on a flat curve is not blown up. @param {Span} range @returns {Span} */
export function padded([low, high]) {
  if (low > high) return [0, 1];
  const largest = Math.max(-low, high);
  const margin = high - low > 1e-12 * largest ? 0.06 * (high - low) : 0.05 * largest || 1;
  return [low - margin, high + margin];
}

/** @param {Curves} chart @param {Ruler} ruler @param {Stage["theme"]} theme @param {number} point @param {Span} range */
export function readLines(chart, ruler, theme, point, range) {
  return chart.lines.map((line) => {
    const band = line.band?.map((side) => formatValue(side[point], range)).join(" to ");
    return {
      name: line.name || chart.yTitle,
      value: `${line.dashed ? "≈ " : ""}${formatValue(line.values[point], range)}${band ? ` (${band})` : ""}`,
      colour: colourOf(line, ruler, theme),
    };
  });
}

/** @param {number} weight */
export function formatWeight(weight) {
  return Number.isInteger(weight) || weight >= 100
    ? formatCount(weight)
    : String(Number(weight.toPrecision(3)));
}

/** @param {number} weight @param {string} name "rows", or what is summed in their place */
export function countText(weight, name) {
  if (name !== "rows") return `${name} ${formatWeight(weight)}`;
  return weight === 1 ? "1 row" : `${weight ? formatWeight(weight) : "no"} rows`;
}

/** @param {CanvasRenderingContext2D} context @param {number} x @param {number} y @param {number} radius */
export function circle(context, x, y, radius) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
}

/** @param {CanvasRenderingContext2D} context @param {number} x @param {number} y @param {string} colour @param {string} paper */
export function drawMarker(context, x, y, colour, paper) {
  Object.assign(context, { fillStyle: paper, strokeStyle: colour, lineWidth: 2, globalAlpha: 1 });
  context.setLineDash([]);
  circle(context, x, y, 4.5);
  context.fill();
  context.stroke();
}
