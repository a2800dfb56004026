// Paints the splits and edges of a trace plot. picture.py follows this, for saved pictures.
import { formatCount } from "./arrays.js";
import { paintBands } from "./density.js";
import { prepare, write } from "./dom.js";
import { bars, bundles, sharedTicks } from "./trace-marks.js";
import { plural } from "./trace-words.js";

/** @typedef {import("./trace-view.js").Viewport} Viewport */
/** @typedef {import("./trace-marks.js").Layer} Layer */
/** @typedef {import("./trace-marks.js").Bundle} Bundle */
/** @typedef {import("./dom.js").Theme} Theme */
/** @typedef {{x: number, y: number, text: string, isTick?: boolean}} Label */

const LEAST_LEAD = 0.25; // over an ordinary bundle, for one to get a label

/**
 * Gives the bundles of each level, for the pointer to find.
 * @param {CanvasRenderingContext2D} context @param {Viewport} view @param {Layer} layer
 * @param {{isBundled: boolean, opacity: number, theme: Theme}} look
 */
export function drawLayer(context, view, layer, { isBundled, opacity, theme }) {
  const { nLevels, sizes } = view.scene;
  const levels = Array.from({ length: nLevels }, (_, level) => level);
  const found = levels.map((level) => (isBundled && level ? bundles(view, layer, level) : []));
  const shared = layer.isLabelled && !view.isNarrow ? sharedTicks(view, layer) : [];
  /** @type {Label[]} */
  const labels = [];
  if (!isBundled) drawSingleEdges(context, view, layer, opacity);
  for (const level of levels) {
    const [top, bottom] = view.band(level);
    for (const bundle of found[level])
      drawBundle(context, view, level, bundle, layer, opacity, theme);
    const nOther = drawBars(context, view, layer, level, !isBundled);
    const heaviest = found[level].slice(-sizes.labelled).reverse();
    const onBundles = heaviest
      .filter(({ count, lead }) => count > 1 && lead > LEAST_LEAD)
      .map(({ start, end, count }) => ({
        x: (start + end) / 2,
        y: (top + bottom) / 2,
        text: formatCount(count),
      }));
    const onTicks = (shared[level] ?? []).map(({ x, count }) => ({
      x: Math.min(x + 4, view.left(view.columns.length) - 22),
      y: bottom + 3,
      text: `×${formatCount(count)}`,
      isTick: true,
    }));
    labels.push(...apart(onBundles, 26), ...apart(onTicks, 30));
    const x = view.left(view.columns.length) + sizes.other_column / 2;
    const style = { colour: theme.ink, size: 9 };
    context.globalAlpha = 1;
    if (nOther && layer.isLabelled)
      write(context, plural(nOther, "split"), x, bottom + sizes.bar / 2, style);
  }
  context.globalAlpha = 1;
  for (const label of layer.isLabelled ? labels : []) drawLabel(context, label, theme);
  return found;
}

/** Without those that would overprint an earlier one. @param {Label[]} labels @param {number} gap */
function apart(labels, gap) {
  /** @type {Label[]} */
  const kept = [];
  for (const label of labels)
    if (kept.every(({ x }) => Math.abs(x - label.x) > gap)) kept.push(label);
  return kept;
}

/** @param {CanvasRenderingContext2D} context @param {Label} label @param {Theme} theme */
function drawLabel(context, { x, y, text, isTick }, theme) {
  /** @type {Parameters<typeof write>[4]} */
  const style = isTick
    ? { colour: theme.ink, size: 9, align: "left" }
    : { colour: theme.ink, bold: true };
  write(context, "", x, y, style); // sets the font for the halo
  Object.assign(context, { strokeStyle: theme.paper, lineWidth: 3.5, lineJoin: "round" });
  context.strokeText(text, x, y);
  write(context, text, x, y, style);
}

/**
 * A curve that leaves and arrives upright, moved `shift` to its right-hand side.
 * @param {CanvasRenderingContext2D} context @param {number[]} band @param {Bundle} bundle
 */
export function strokeBundle(context, [top, bottom], { start, end }, shift = 0) {
  const lift = -shift * Math.sign(end - start);
  const [x1, x2, third] = [start + shift, end + shift, (bottom - top) / 3];
  context.beginPath();
  context.moveTo(x1, top);
  context.bezierCurveTo(x1, top + third + lift, x2, bottom - third + lift, x2, bottom);
  context.stroke();
}

/**
 * One stripe for each colour.
 * @param {CanvasRenderingContext2D} context @param {Viewport} view @param {number} level
 * @param {Bundle} bundle @param {Layer} layer @param {number} opacity @param {Theme} theme
 */
function drawBundle(context, view, level, bundle, layer, opacity, theme) {
  const { share, alpha, isAside, total } = bundle;
  const width = 0.6 + share * view.scene.sizes.widest_bundle * (isAside ? 0.5 : 1);
  const [parts, palette] = isAside ? [[total], [theme.muted]] : [bundle.parts, layer.palette];
  context.globalAlpha = Math.min(1, alpha * layer.alpha * opacity);
  let shift = -width / 2;
  palette.forEach((colour, entry) => {
    const stripe = (width * parts[entry]) / total;
    if (!stripe) return;
    Object.assign(context, { strokeStyle: colour, lineWidth: stripe });
    strokeBundle(context, view.band(level), bundle, shift + stripe / 2);
    shift += stripe;
  });
}

/**
 * The distribution of a level's cut points. Gives the number of splits in the shared column.
 * @param {CanvasRenderingContext2D} context @param {Viewport} view @param {Layer} layer
 * @param {number} level @param {boolean} withTicks so that every single edge meets one
 */
function drawBars(context, view, layer, level, withTicks) {
  const { sizes } = view.scene;
  const { step, totals, parts, nOther } = bars(view, layer, level);
  const [most, n] = [Math.max(...totals), layer.palette.length];
  totals.forEach((total, bin) => {
    if (!total) return;
    const [x, stack] = [sizes.gutter + bin * step, parts.subarray(bin * n, (bin + 1) * n)];
    let y = view.y(level);
    if (withTicks) {
      context.fillStyle = layer.palette[stack.indexOf(Math.max(...stack))];
      context.globalAlpha = 0.3 * layer.alpha;
      context.fillRect(x + step / 2 - 0.5, y - sizes.bar, 1, sizes.bar + sizes.box + 1);
    }
    context.globalAlpha = layer.alpha;
    stack.forEach((part, entry) => {
      const height = (part / total) * Math.max((sizes.bar * total) / most, 1.5);
      context.fillStyle = layer.palette[entry];
      if (part) context.fillRect(x, (y -= height), step - 0.5, height);
    });
  });
  return nOther;
}

/** By density. @param {CanvasRenderingContext2D} context @param {Viewport} view @param {Layer} layer @param {number} opacity */
function drawSingleEdges(context, view, layer, opacity) {
  const { levelStarts } = view.scene;
  const ratio = context.canvas.width / view.width;
  const image = new ImageData(context.canvas.width, context.canvas.height);
  const bands = levelStarts.slice(2).map((end, above) => {
    const start = levelStarts[above + 1];
    const [from, to, weight] = [0, 0, 0].map(() => new Float32Array(end - start));
    const colour = new Uint8Array(end - start);
    let count = 0;
    for (let i = start; i < end; i++) {
      if (!(layer.weight[i] > 0)) continue;
      from[count] = ratio * view.edgeStart(i);
      to[count] = ratio * view.x(i);
      weight[count] = layer.weight[i];
      colour[count++] = layer.entry[i] ?? 0;
    }
    const [top, bottom] = view.band(above + 1).map((y) => Math.round(ratio * y));
    const thickness = ratio * (layer.isSelection ? 2 : 1.2);
    return { top, height: bottom - top, thickness, count, from, to, weight, colour };
  });
  const palette = layer.palette.map((colour) => {
    context.fillStyle = colour; // which reads back as six-digit hex, or as rgba()
    const known = String(context.fillStyle);
    const numbers = known.startsWith("#") ? known.match(/\w\w/g) : known.match(/[\d.]+/g);
    return (numbers ?? []).map((text) => parseInt(text, known.startsWith("#") ? 16 : 10));
  });
  paintBands(image, bands, palette, opacity * (layer.isSelection ? 3 : 1));
  // putImageData would replace the grid; going through a second canvas blends with it.
  const sheet = new OffscreenCanvas(image.width, image.height);
  sheet.getContext("2d")?.putImageData(image, 0, 0);
  context.globalAlpha = layer.alpha;
  context.drawImage(sheet, 0, 0, view.width, view.height);
}

/** Strokes the way from the root to a split. @param {CanvasRenderingContext2D} context @param {Viewport} view @param {number} split */
export function drawPath(context, view, split) {
  context.beginPath();
  for (const i of view.scene.path(split)) {
    const level = view.scene.depth[i];
    context.moveTo(view.x(i), view.band(level + 1)[0]);
    context.lineTo(view.x(i), view.band(level)[1]);
    if (level) context.lineTo(view.edgeStart(i), view.band(level)[0]);
  }
  context.stroke();
}

/**
 * A copy of the picture with its legend and its caption under it.
 * @param {HTMLCanvasElement} picture @param {Viewport} view @param {[string, string][]} legend
 * @param {string} caption @param {Theme} theme
 */
export function withFooter(picture, view, legend, caption, theme) {
  const canvas = document.createElement("canvas");
  const style = { colour: theme.muted, size: 11, align: /** @type {const} */ ("left") };
  let context = prepare(canvas, 1, 1);
  write(context, "", 0, 0, style);
  const words = caption.split(" ").map((word) => [word, ""]);
  let y = view.height - 7;
  const placed = [legend, words].flatMap((paragraph) => {
    let x = Infinity;
    return paragraph.map(([text, colour]) => {
      const width = context.measureText(`${text} `).width + (colour ? 28 : 0);
      if (x + width > view.width) [x, y] = [4, y + 15];
      return { text, colour, x: (x += width) - width, y };
    });
  });
  context = prepare(canvas, view.width, y + 12);
  context.fillStyle = theme.paper;
  context.fillRect(0, 0, view.width, y + 12);
  context.drawImage(picture, 0, 0, view.width, view.height);
  for (const item of placed) {
    context.fillStyle = item.colour;
    if (item.colour) context.fillRect(item.x, item.y - 2.5, 14, 5);
    write(context, item.text, item.x + (item.colour ? 18 : 0), item.y, style);
  }
  return canvas;
}
