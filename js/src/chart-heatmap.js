// The joint dependence of two features, with dots where the rows are.
import { clamp, extent } from "./arrays.js";
import {
  FONT,
  circle,
  countBelow,
  countText,
  fitNames,
  formatValue,
  roundTicks,
  scale,
  widest,
} from "./chart-scales.js";
import { prepare, write } from "./dom.js";

/** @import {Heatmap, Picture, Side, Stage} from "./chart-types.js" */

const HEIGHTS = { small: 90, medium: 200, large: 340 };
const PITCH = 13; // the least for a category with a name
const TALLEST = 3000;

/** @param {ArrayLike<number>} from ascending @param {ArrayLike<number>} to @param {number} x */
function interpolate(from, to, x) {
  const i = clamp(countBelow(from, x), 1, from.length - 1);
  return to[i - 1] + ((to[i] - to[i - 1]) * (x - from[i - 1])) / (from[i] - from[i - 1]);
}

/** 256 colours through the stops. @param {string[]} stops */
function ramp(stops) {
  const places = stops.map((_, i) => (255 * i) / (stops.length - 1));
  const channels = [1, 3, 5].map((at) => stops.map((stop) => parseInt(stop.slice(at, at + 2), 16)));
  return Array.from({ length: 256 }, (_, i) =>
    channels.map((levels) => Math.round(interpolate(places, levels, i))),
  );
}

/** @param {Stage} stage @param {Heatmap} chart @returns {Picture} */
export function paintHeatmap({ canvas, width, size, fit, theme }, chart) {
  const [across, up] = chart.sides;
  const [low, high] = chart.range;
  const isSmall = size === "small";
  const measure = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const texts = (/** @type {[number, string][]} */ ticks) => ticks.map(([, text]) => text);
  const usual = fit ? fit - 40 : HEIGHTS[size];
  const tall = clamp(
    up.isCategorical && size === "large" ? up.labels.length * PITCH : 0,
    usual,
    TALLEST,
  );
  const keyTicks =
    high > low
      ? roundTicks(chart.range, isSmall ? 2 : 5)
      : [/** @type {[number, string]} */ ([low, formatValue(low, chart.range)])];
  const titleRoom = isSmall ? 0 : 18;
  const left = Math.ceil(Math.min(widest(measure, texts(up.ticks)), width * 0.3)) + 6 + titleRoom;
  const room = width - left - widest(measure, texts(keyTicks)) - 24 - titleRoom;
  const wide = Math.floor(
    Math.min(room, Math.max(760, across.isCategorical ? across.labels.length * PITCH : 0)),
  );
  const longest = widest(measure, texts(across.ticks));
  const isTurned = across.isCategorical && longest + 6 > wide / across.labels.length;
  const foot = isTurned ? Math.min(longest, isSmall ? 36 : 170) + 8 : 16;
  const hasTopTicks = tall > usual && !across.isCategorical; // the foot may be out of sight
  const top = hasTopTicks ? 18 : 6;
  const base = top + tall;
  const context = prepare(canvas, width, Math.ceil(base + foot + titleRoom));
  const small = { colour: theme.muted, size: FONT };
  const colours = ramp(chart.colours);
  const notes = /** @type {string[]} */ ([]);

  const toPixel = [scale([0, 1], [left, left + wide]), scale([0, 1], [base, top])];
  const pixel = (/** @type {number} */ along, /** @type {number} */ at) =>
    toPixel[along](interpolate(chart.sides[along].knots, chart.sides[along].places, at));
  /** The cell under a pixel, or -1. @param {number} along @param {number} at */
  function cellAt(along, at) {
    const { knots, places, edges } = chart.sides[along];
    const cell = countBelow(edges, interpolate(places, knots, toPixel[along].invert(at))) - 1;
    return cell < edges.length - 1 ? cell : -1;
  }
  const valueOf = (/** @type {number} */ i, /** @type {number} */ j) =>
    i < 0 || j < 0 ? NaN : chart.values[i * up.labels.length + j];

  /** Each of the screen's pixels takes the value at its centre, so cells leave no seams. */
  function drawCells() {
    const ratio = canvas.width / width;
    const [x0, y0] = [Math.round(left * ratio), Math.round(top * ratio)];
    const image = context.createImageData(
      Math.max(1, Math.round(wide * ratio)),
      Math.round(tall * ratio),
    );
    const columns = Array.from({ length: image.width }, (_, i) =>
      cellAt(0, (x0 + i + 0.5) / ratio),
    );
    const words = new Uint32Array(new Uint8Array(colours.flatMap((rgb) => [...rgb, 255])).buffer);
    const pixels = new Uint32Array(image.data.buffer);
    for (let row = 0; row < image.height; row++) {
      const j = cellAt(1, (y0 + row + 0.5) / ratio);
      for (let i = 0; i < image.width; i++) {
        const share = (valueOf(columns[i], j) - low) / (high - low || 1);
        pixels[row * image.width + i] = words[Math.round(255 * clamp(share, 0, 1))] ?? 0;
      }
    }
    context.putImageData(image, x0, y0);
    context.fillStyle = theme.paper; // sets the strip of missing values apart
    const strip = (/** @type {Side} */ side) =>
      !side.isCategorical && side.labels.at(-1) === "missing"
        ? side.edges[side.edges.length - 2]
        : NaN;
    context.fillRect(pixel(0, strip(across)), top, 2, tall);
    context.fillRect(left, pixel(1, strip(up)) - 2, wide, 2);
  }

  function drawDots() {
    const [xs, ys, weights] = chart.dots;
    const cellSize = Math.min(
      wide / (across.isCategorical ? across.labels.length : 24),
      tall / (up.isCategorical ? up.labels.length : 24),
    );
    const perRoot = clamp(cellSize * 0.42, 1.5, 7) / Math.sqrt(extent(weights)[1]);
    Object.assign(context, { fillStyle: "#ffffffb0", strokeStyle: "#00000080", lineWidth: 0.5 });
    weights.forEach((weight, i) => {
      circle(context, pixel(0, xs[i]), pixel(1, ys[i]), Math.max(0.7, perRoot * Math.sqrt(weight)));
      context.fill();
      context.stroke();
    });
  }

  /** @param {number} along @param {number} length @param {number} textRoom */
  function drawTicks(along, length, textRoom) {
    const side = chart.sides[along];
    const stride = side.isCategorical ? Math.ceil((side.ticks.length * (PITCH - 3)) / length) : 1;
    const ticks = side.ticks.filter((_, i) => i % stride === 0);
    if (stride > 1)
      notes.push(
        `${side.title}: ${ticks.length} of ${side.ticks.length} named; point at a cell for its name`,
      );
    const style = side.isCategorical ? { ...small, colour: theme.ink } : small;
    let taken = -Infinity;
    fitNames(context, texts(ticks), textRoom).forEach((text, i) => {
      const at = pixel(along, ticks[i][0]);
      const [place, half] = along ? [-at, 5] : [at, isTurned ? 0 : widest(context, [text]) / 2 + 2];
      if (!side.isCategorical && place - half < taken) return;
      taken = place + half;
      context.save();
      context.fillStyle = theme.muted;
      if (along) context.fillRect(left - 3, at - 0.3, 3, 0.6);
      else context.fillRect(at - 0.3, base, 0.6, 3);
      if (!along && hasTopTicks) write(context, text, at, top - 8, style);
      if (along) write(context, text, left - 5, at, { ...style, align: "right" });
      else if (!isTurned) write(context, text, at, base + 10, style);
      else {
        context.rotate(-Math.PI / 2);
        write(context, text, -base - 5, at, { ...style, align: "right" });
      }
      context.restore();
    });
  }

  function drawKey() {
    const [keyLeft, keyHeight] = [left + wide + 9, usual];
    const gradient = context.createLinearGradient(0, top + keyHeight, 0, top);
    chart.colours.forEach((stop, i) => gradient.addColorStop(i / (chart.colours.length - 1), stop));
    context.fillStyle = gradient;
    context.fillRect(keyLeft, top, 10, keyHeight);
    const level = scale([low, high > low ? high : low + 1], [top + keyHeight, top]);
    for (const [value, text] of keyTicks)
      write(context, text, keyLeft + 14, level(value), { ...small, align: "left" });
    if (isSmall) return;
    const title = { colour: theme.ink, size: 11.5 };
    write(context, across.title, left + wide / 2, base + foot + 10, { ...title, width: wide });
    context.rotate(-Math.PI / 2);
    write(context, up.title, -(top + base) / 2, 7, { ...title, width: tall });
    const beside = keyLeft + 25 + widest(context, texts(keyTicks));
    write(context, chart.valueTitle, -top - keyHeight / 2, beside, { ...title, width: keyHeight });
  }

  drawCells();
  drawDots();
  drawTicks(0, wide, isTurned ? foot - 8 : wide);
  drawTicks(1, tall, left - 6 - titleRoom);
  drawKey();

  /** @param {number} along @param {number | string} at a number, or a cell's label */
  function pixelAlong(along, at) {
    if (typeof at === "number") return pixel(along, at);
    const { labels, edges } = chart.sides[along];
    return pixel(along, (edges[labels.lastIndexOf(at)] + edges[labels.lastIndexOf(at) + 1]) / 2);
  }

  return {
    notes,
    read(px, py) {
      const [i, j] = [cellAt(0, px), cellAt(1, py)];
      if (i < 0 || j < 0) return null;
      const [x0, x1] = [i, i + 1].map((edge) => pixel(0, across.edges[edge]));
      const [y1, y0] = [j, j + 1].map((edge) => pixel(1, up.edges[edge]));
      const [xs, ys, weights] = chart.dots;
      const dot = weights.findIndex(
        (_, k) => Math.hypot(pixel(0, xs[k]) - px, pixel(1, ys[k]) - py) < 7,
      );
      return {
        heading: [`${across.title}: ${across.labels[i]}`, `${up.title}: ${up.labels[j]}`],
        values: [{ name: chart.valueTitle, value: formatValue(valueOf(i, j), chart.range) }],
        rows: dot < 0 ? "" : `${countText(weights[dot], chart.barsName)} at this dot`,
        box: { x: x0, y: y0, width: x1 - x0, height: y1 - y0 },
      };
    },
    paintedAt: (a, b) => valueOf(cellAt(0, pixelAlong(0, a)), cellAt(1, pixelAlong(1, b))),
    pixelOf: (a, b) => ({ x: pixelAlong(0, a), y: pixelAlong(1, b) }),
  };
}
