// Curves of a categorical feature: a row for each category, with its name, dots and count.
import { clamp, extent, formatCount } from "./arrays.js";
import {
  FADED,
  FONT,
  backToFront,
  circle,
  colourOf,
  countText,
  drawMarker,
  fitNames,
  formatWeight,
  padded,
  readLines,
  roundTicks,
  rowsOf,
  scale,
  widest,
} from "./chart-scales.js";
import { prepare, write } from "./dom.js";

/** @import {Curves, Picture, Ruler, Span, Stage} from "./chart-types.js" */

// A chart grows to give up to `named` rows the least `pitch`. More are squeezed, and lose names.
const SIZES = {
  small: { height: 80, named: 9, pitch: 11, radius: 2.8 },
  medium: { height: 194, named: 48, pitch: 12, radius: 3.6 },
  large: { height: 316, named: 250, pitch: 16, radius: 4.2 },
};
const WIDEST_PITCH = 30;
const NARROW = 300; // below this width, names and counts give way to the dots

/** @param {Stage} stage @param {Curves} chart @param {Ruler} ruler @param {Span} span @param {Span} range @returns {Picture} */
export function paintRows({ canvas, width, size, fit, theme }, chart, ruler, span, range) {
  const look = { ...SIZES[size], ...(fit && { height: fit - 34, pitch: SIZES.medium.pitch }) };
  const firstRow = Math.max(0, Math.ceil(span[0]));
  const cells = Array.from(
    (chart.order ?? ruler.cells).subarray(firstRow, Math.floor(span[1]) + 1),
  );
  const isNamed = cells.length <= look.named;
  const pitch = isNamed
    ? clamp(look.height / cells.length, look.pitch, WIDEST_PITCH)
    : look.height / cells.length;
  const isTall = size !== "small" && pitch * cells.length > 1.2 * look.height; // then the scale is repeated at the top
  const top = isTall ? 16 : isNamed ? 0 : 6;
  const base = top + pitch * cells.length + (isNamed ? 0 : 4);
  // A long name for the counts gets a line of its own, under the ticks.
  const drop = isNamed && size !== "small" && chart.barsName.length > "weight".length ? 12 : 0;
  const height = Math.ceil(base) + drop + (size === "large" ? 34 : 16);
  const context = prepare(canvas, width, height);
  const bars = chart.bars ?? ruler.bars;
  const small = { colour: theme.muted, size: FONT };

  const namedRows = isNamed ? [...cells.keys()] : [0, cells.length - 1];
  const names = namedRows.map((row) => ruler.labels[cells[row]]);
  const more = isNamed ? "" : `${formatCount(cells.length - 2)} more`;
  const left =
    Math.ceil(Math.min(widest(context, [...names, more]), width * (width < NARROW ? 0.44 : 0.55))) +
    7;
  const shown = fitNames(context, names, left - 7);
  // As wide as all rows need, so that nothing moves under a brush.
  const most = extent(cells.map((cell) => Math.max(ruler.bars[cell], bars[cell])))[1];
  const hasCounts = most > 0 && isNamed && size !== "small";
  const barWidth =
    !most || (hasCounts && width < NARROW) ? 0 : hasCounts ? Math.min(60, width / 14) : 12;
  const countWidth = hasCounts ? widest(context, [formatWeight(most), "0.00"]) + 4 : 0;
  const right = width - barWidth - countWidth - 6;
  const x = scale(padded(range), [left + 2, right - 2]);
  const y = (/** @type {number} */ row) => top + pitch * (row + 0.5);

  function drawAxes() {
    const ticks =
      range[0] > range[1]
        ? []
        : roundTicks(padded(range), clamp(Math.floor((right - left) / 52), 1, 10));
    let taken = -Infinity;
    for (const [value, text] of ticks) {
      Object.assign(context, { fillStyle: theme.faint, globalAlpha: 0.55 });
      context.fillRect(Math.round(x(value)) - 0.5, top, 1, base - top);
      context.globalAlpha = 1;
      const half = widest(context, [text]) / 2;
      if (x(value) - half < taken + 4) continue;
      taken = x(value) + half;
      for (const level of isTall ? [7, base + 10] : [base + 10])
        write(context, text, x(value), level, small);
    }
    context.fillStyle = theme.muted;
    context.fillRect(left, base, right - left, 0.6);
    if (chart.baseline !== null && x(chart.baseline) > left && x(chart.baseline) < right)
      context.fillRect(x(chart.baseline) - 0.4, top, 0.8, base - top);
    if (countWidth)
      write(context, chart.barsName, width, base + 10 + drop, { ...small, align: "right" });
    if (size === "large")
      write(context, chart.yTitle, (left + right) / 2, height - 8, {
        colour: theme.ink,
        size: 11.5,
        width: width - left,
      });
  }

  function drawRows() {
    const heaviest = extent(cells.map((cell) => bars[cell]))[1] || 1;
    const thickness = clamp(pitch - 4, Math.min(pitch, 1), 10);
    cells.forEach((cell, row) => {
      Object.assign(context, { fillStyle: theme.faint, globalAlpha: 0.55 });
      if (isNamed) context.fillRect(left, Math.round(y(row)) - 0.5, right - left, 1);
      Object.assign(context, { fillStyle: theme.muted, globalAlpha: 0.38 });
      context.fillRect(
        right + 5,
        y(row) - thickness / 2,
        (barWidth * bars[cell]) / heaviest,
        thickness,
      );
      context.globalAlpha = 1;
      if (countWidth)
        write(context, formatWeight(bars[cell]), width, y(row), { ...small, align: "right" });
    });
    namedRows.forEach((row, i) => {
      const colour = bars[cells[row]] || !most ? theme.ink : theme.muted;
      write(context, shown[i], left - 6, y(row), { colour, size: FONT, align: "right" });
    });
    write(context, more, left - 6, (top + base) / 2, { ...small, align: "right" });
  }

  drawAxes();
  drawRows();
  const lines = backToFront(chart.lines);
  const dots = lines.map((line) => {
    const [colour, rows] = [colourOf(line, ruler, theme), rowsOf(line, chart, ruler)];
    const radius = clamp(pitch / 2, 1.5, look.radius) * (line.role === "reference" ? 0.7 : 1);
    Object.assign(context, { fillStyle: colour, strokeStyle: colour, lineWidth: 1.3 });
    const shift = line.shift ?? 0;
    const places = cells.map((cell, i) => {
      const row = i + shift;
      Object.assign(context, { fillStyle: theme.muted, globalAlpha: 0.22 });
      for (const values of line.ice ?? [])
        context.fillRect(x(values[cell]), y(row) - radius, 1, 2 * radius);
      context.fillStyle = colour;
      const [low, high] = line.band?.map((side) => x(side[cell])) ?? [0, 0];
      context.fillRect(low, y(row) - radius, high - low, 2 * radius);
      context.globalAlpha = rows?.[cell] === 0 ? FADED : 1;
      circle(context, x(line.values[cell]), y(row), radius);
      context[line.dashed ? "stroke" : "fill"]();
      return x(line.values[cell]);
    });
    const own = cells.indexOf(line.marker?.x ?? -1);
    if (line.marker && own >= 0)
      drawMarker(context, x(line.marker.y), y(own + shift), colour, theme.paper);
    return places;
  });

  const rowOf = (/** @type {string} */ label) =>
    cells.findIndex((cell) => ruler.labels[cell] === label);
  const notes = [];
  if (!isNamed) notes.push(size === "large" ? "zoom in for all names" : "open for all names");
  if (cells.length < ruler.cells.length)
    notes.push(
      `showing ${formatCount(cells.length)} of ${formatCount(ruler.cells.length)} categories`,
    );
  return {
    notes,
    read(_, py) {
      const row = clamp(Math.floor((py - top) / pitch), 0, cells.length - 1);
      return {
        heading: [`${ruler.key}: ${ruler.labels[cells[row]]}`],
        values: readLines(chart, ruler, theme, cells[row], range),
        rows: most ? countText(bars[cells[row]], chart.barsName) : "",
        box: { x: 0, y: y(row) - pitch / 2, width, height: pitch },
        at: firstRow + row,
      };
    },
    paintedAt: (label) =>
      Object.fromEntries(
        lines.map(({ name }, i) => [
          name,
          rowOf(label) < 0 ? null : x.invert(dots[i][rowOf(label)]),
        ]),
      ),
    pixelOf: (label, value) => ({ x: x(value), y: y(rowOf(label)) }),
  };
}
