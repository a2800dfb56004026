// Curves of a numeric feature: steps or joined points, over the slice's distribution.
import { clamp } from "./arrays.js";
import {
  FADED,
  FONT,
  backToFront,
  cellsWithin,
  circle,
  colourOf,
  countBelow,
  countText,
  drawMarker,
  formatValue,
  padded,
  readLines,
  roundTicks,
  rowsOf,
  rulerTicks,
  scale,
  widest,
} from "./chart-scales.js";
import { prepare, write } from "./dom.js";

/** @import {Curves, Line, Picture, Ruler, Span, Stage} from "./chart-types.js" */

// `floor` is the height of the distribution.
const SIZES = {
  small: { height: 96, floor: 13, ticks: 3, stroke: 1.6 },
  medium: { height: 210, floor: 26, ticks: 5, stroke: 2 },
  large: { height: 350, floor: 40, ticks: 7, stroke: 2.2 },
};
const STROKES = { main: 1, other: 0.85, reference: 0.65 };
const ASIDE = 42; // the width of the strip for missing values
const ASIDE_BAR = 14;

/** @param {Stage} stage @param {Curves} chart @param {Ruler} ruler @param {Span} span @param {Span} range @returns {Picture} */
export function paintLines({ canvas, width, size, fit, theme }, chart, ruler, span, range) {
  const look = SIZES[size];
  const height = Math.min(fit ?? look.height, Math.max(width, SIZES.medium.height));
  const context = prepare(canvas, width, height);
  const yTicks = range[0] > range[1] ? [] : roundTicks(padded(range), look.ticks);
  const hasTitles = size === "large";
  const gutter = Math.max(
    22,
    widest(
      context,
      yTicks.map(([, text]) => text),
    ),
  );
  const left = Math.ceil(gutter) + 6 + (hasTitles ? 18 : 0);
  const right = width - (ruler.missing === null ? 4 : ASIDE + 4);
  const base = height - (hasTitles ? 34 : 16);
  const aside = width - ASIDE / 2;
  const x = scale(span, [left, right]);
  const y = scale(padded(range), [base - look.floor - 2, 4]);
  const [first, last] = cellsWithin(ruler, span);
  const bars = chart.bars ?? ruler.bars;
  const nBins = bars.length - 1;
  const small = { colour: theme.muted, size: FONT };
  const edgeAt = (/** @type {number} */ i) => clamp(x(ruler.barEdges[i]), left, right);
  const strokeOf = (/** @type {Line} */ line) => look.stroke * STROKES[line.role];
  const barAt = (/** @type {number} */ at) => countBelow(ruler.barEdges.subarray(1, -1), at);

  function drawAxes() {
    for (const [value, text] of yTicks) {
      Object.assign(context, { fillStyle: theme.faint, globalAlpha: 0.55 });
      context.fillRect(left, Math.round(y(value)) - 0.5, width - left, 1);
      context.globalAlpha = 1;
      write(context, text, left - 5, y(value), { ...small, align: "right" });
    }
    context.fillStyle = theme.muted;
    context.fillRect(left, base, right - left, 0.6);
    if (chart.baseline !== null && y(chart.baseline) > 0 && y(chart.baseline) < base - look.floor)
      context.fillRect(left, y(chart.baseline) - 0.4, width - left, 0.8);
    let taken = -Infinity;
    for (const [value, text] of rulerTicks(context, ruler, span, right - left)) {
      const half = widest(context, [text]) / 2;
      context.fillRect(x(value) - 0.3, base, 0.6, 3.5);
      const middle = clamp(x(value), half, right + 3 - half);
      if (middle - half > taken + 6) write(context, text, middle, base + 10, small);
      taken = middle + half;
    }
    if (ruler.missing !== null) write(context, "missing", aside, base + 10, small);
    if (!hasTitles) return;
    const title = { colour: theme.ink, size: 11.5 };
    write(context, ruler.title, (left + right) / 2, height - 8, { ...title, width: width - left });
    context.save();
    context.rotate(-Math.PI / 2);
    write(context, chart.yTitle, -base / 2, 7, { ...title, width: base });
    context.restore();
  }

  /** Area stands for rows, since the bars need not be equally wide. */
  function drawDistribution() {
    const density = Array.from({ length: nBins }, (_, i) =>
      edgeAt(i + 1) > edgeAt(i) ? bars[i] / (x(ruler.barEdges[i + 1]) - x(ruler.barEdges[i])) : 0,
    );
    const gaps = ruler.missing === null ? 0 : bars[nBins] / ASIDE_BAR;
    const perUnit = look.floor / (Math.max(gaps, ...density) || 1);
    Object.assign(context, { fillStyle: theme.muted, globalAlpha: 0.38 });
    context.beginPath();
    density.forEach((d, i) =>
      context.rect(edgeAt(i), base, edgeAt(i + 1) - edgeAt(i), -d * perUnit),
    );
    context.rect(aside - ASIDE_BAR / 2, base, ASIDE_BAR, -gaps * perUnit);
    context.fill();
    context.globalAlpha = 1;
  }

  /** @param {Float64Array} values @returns {Span[]} in pixels */
  function vertices(values) {
    /** @type {Span[]} */
    const found = [];
    const near = (/** @type {number} */ at) => clamp(x(at), -9, width + 9);
    for (let cell = first; cell <= last; cell++) {
      const level = y(values[ruler.cells[cell]]);
      if (ruler.kind === "points") found.push([x(ruler.starts[cell]), level]);
      else found.push([near(ruler.starts[cell]), level], [near(ruler.ends[cell]), level]);
    }
    return found;
  }

  /** @param {Span[]} points */
  function pathOf(points) {
    const path = new Path2D();
    for (let i = 0; i < points.length; i++) {
      if (i && Number.isFinite(points[i - 1][1])) path.lineTo(points[i][0], points[i][1]);
      else path.moveTo(points[i][0], points[i][1]);
    }
    return path;
  }

  /** @param {Line} line */
  function drawBehind(line) {
    context.fillStyle = colourOf(line, ruler, theme);
    Object.assign(context, { lineWidth: 0.7, globalAlpha: 0.2, strokeStyle: theme.muted });
    for (const values of line.ice ?? []) context.stroke(pathOf(vertices(values)));
    if (line.band)
      context.fill(pathOf([...vertices(line.band[0]), ...vertices(line.band[1]).reverse()]));
  }

  /** @param {Line} line */
  function drawLine(line) {
    const [points, rows] = [vertices(line.values), rowsOf(line, chart, ruler)];
    const places = points.map((point) => point[0]);
    context.strokeStyle = colourOf(line, ruler, theme);
    context.lineWidth = strokeOf(line);
    context.setLineDash(line.dashed ? [5, 3] : []);
    // Stroking is most of a repaint, so each run of bars strokes only its own part of the line.
    for (let start = 0, end = 1; start < nBins; start = end++) {
      while (end < nBins && (rows?.[end] === 0) === (rows?.[start] === 0)) end++;
      const [from, to] = [start ? edgeAt(start) : left, end < nBins ? edgeAt(end) : right];
      if (from === to) continue;
      const entry = countBelow(places, from - strokeOf(line)) - 1;
      const exit = countBelow(places, to + strokeOf(line));
      context.save();
      context.beginPath();
      context.rect(Math.round(from), 0, Math.round(to) - Math.round(from), height);
      context.clip();
      context.globalAlpha = rows?.[start] === 0 ? FADED : 1;
      context.stroke(pathOf(points.slice(Math.max(entry, 0), exit + 1)));
      context.restore();
    }
    return points;
  }

  /** @param {Line} line */
  function drawDots(line) {
    const [[places, positions], rows] = [ruler.dots, rowsOf(line, chart, ruler)];
    if (places.length * 9 > x(ruler.extent[1]) - x(ruler.extent[0])) return;
    context.fillStyle = colourOf(line, ruler, theme);
    places.forEach((at, i) => {
      if (at < span[0] || at > span[1]) return;
      context.globalAlpha = rows?.[barAt(at)] === 0 ? FADED : 1;
      circle(context, x(at), y(line.values[positions[i]]), strokeOf(line) + 0.6);
      context.fill();
    });
  }

  /** @param {Line} line */
  function drawMissing(line) {
    if (ruler.missing === null) return null;
    const { missing } = ruler;
    context.fillStyle = colourOf(line, ruler, theme);
    context.globalAlpha = 0.2;
    for (const values of line.ice ?? []) context.fillRect(aside - 6, y(values[missing]), 12, 0.7);
    const [low, high] = line.band?.map((side) => y(side[missing])) ?? [0, 0];
    context.fillRect(aside - 5, high, 10, low - high);
    context.globalAlpha = rowsOf(line, chart, ruler)?.[nBins] === 0 ? FADED : 1;
    circle(
      context,
      aside,
      y(line.values[missing]),
      look.stroke + (line.role === "reference" ? 0.4 : 1.3),
    );
    context.fill();
    return y(line.values[missing]);
  }

  drawAxes();
  drawDistribution();
  const lines = backToFront(chart.lines);
  context.save();
  context.beginPath();
  context.rect(left, 0, right - left, base);
  context.clip();
  lines.forEach(drawBehind);
  Object.assign(context, { globalAlpha: 1, lineJoin: "bevel" });
  const stroked = lines.map(drawLine);
  context.restore();
  lines.forEach(drawDots);
  const levelsAside = lines.map(drawMissing);
  for (const line of lines) {
    if (!line.marker) continue;
    const px = line.marker.x === null ? aside : x(line.marker.x);
    if (line.marker.x !== null && (px < left || px > right)) continue;
    drawMarker(context, px, y(line.marker.y), colourOf(line, ruler, theme), theme.paper);
  }

  /** The step at a place, or the nearest point. @param {number} at */
  function cellAt(at) {
    const next = Math.min(countBelow(ruler.ends, at), ruler.ends.length - 1);
    return next && ruler.starts[next] - at > at - ruler.ends[next - 1] ? next - 1 : next;
  }

  let beyond = 0;
  for (let i = 0; i < nBins; i++) if (edgeAt(i + 1) === edgeAt(i)) beyond += bars[i];
  const percent = (100 * beyond) / bars.reduce((sum, weight) => sum + weight, 0);
  const counted = chart.barsName.includes("weight") ? "weight" : "rows";
  const amount = percent < 0.1 ? "<0.1" : percent.toFixed(Number(percent < 10));

  return {
    notes: beyond ? [`${amount}% of ${counted} beyond the axis`] : [],
    read(px) {
      if (px > right && ruler.missing !== null) {
        return {
          heading: [`${ruler.key} is missing`],
          values: readLines(chart, ruler, theme, ruler.missing, range),
          rows: countText(bars[nBins], chart.barsName),
          box: { x: aside - ASIDE_BAR / 2, y: 0, width: ASIDE_BAR, height: base },
        };
      }
      let at = x.invert(clamp(px, left, right));
      if (ruler.isWhole) at = clamp(Math.round(at), Math.ceil(span[0]), Math.floor(span[1]));
      const cell = cellAt(at);
      if (ruler.kind === "points") at = ruler.starts[cell];
      const bar = barAt(at);
      const isPlain = ruler.kind === "steps" && !ruler.calendar && ruler.unit === 1;
      const number = (/** @type {number} */ value) =>
        ruler.isWhole ? String(value) : formatValue(value, span);
      const [edge, high] = [ruler.barEdges[bar], ruler.barEdges[bar + 1]];
      const low = edge === -Number.MIN_VALUE && !ruler.isWhole ? 0 : edge; // the first bar takes in its low end
      const ends = ruler.isWhole ? [Math.floor(low) + 1, Math.floor(high)] : [low, high];
      const [from, to] = ends.map((end) => Number(end.toPrecision(ruler.isWhole ? 15 : 6)));
      const where =
        ruler.calendar || ruler.unit !== 1
          ? "in this bar"
          : from === to
            ? `at ${from}`
            : `from ${from} to ${to}`;
      const heading = [`${ruler.key}: ${isPlain ? number(at) : ruler.labels[cell]}`];
      if (isPlain && ruler.labels[cell] !== number(at)) heading.push(`step: ${ruler.labels[cell]}`);
      return {
        heading,
        values: readLines(chart, ruler, theme, ruler.cells[cell], range),
        rows: `${countText(bars[bar], chart.barsName)} ${where}`,
        box: { x: clamp(x(at), left, right), y: 0, width: 0, height: base },
        at: x.invert(clamp(px, left, right)),
      };
    },
    paintedAt(at) {
      const levels =
        at === "missing"
          ? levelsAside
          : stroked.map((points) => (at < span[0] || at > span[1] ? null : levelAt(points, x(at))));
      return Object.fromEntries(
        lines.map(({ name }, i) => [name, levels[i] === null ? null : y.invert(levels[i])]),
      );
    },
    pixelOf: (at, value) => ({ x: at === "missing" ? aside : x(at), y: y(value) }),
  };
}

/** @param {Span[]} points @param {number} px */
function levelAt(points, px) {
  const next = points.findIndex(([at]) => at >= px);
  if (next <= 0) return points[0]?.[0] === px ? points[0][1] : null;
  const [[x0, y0], [x1, y1]] = [points[next - 1], points[next]];
  return y0 + ((y1 - y0) * (px - x0)) / (x1 - x0);
}
