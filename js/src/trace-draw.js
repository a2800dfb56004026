// Paints a trace plot: the grid, the category boxes, and the ticks and edges by density.
import { unpack } from "./arrays.js";
import { paintBands } from "./density.js";
import { write } from "./dom.js";
import { TRACE } from "./trace-scene.js";

/** @typedef {import("./trace-scene.js").Viewport} Viewport */
/** @typedef {import("./dom.js").Theme} Theme */
/** @typedef {{weight: (i: number) => number, entry: ArrayLike<number>, colours: string[], opacity: number}} Ink */

/** @param {string} hex */
function channels(hex) {
  return [1, 3, 5].map((i) => parseInt(hex.slice(i, i + 2), 16));
}

/** @param {CanvasRenderingContext2D} context @param {Viewport} view @param {Theme} theme @param {number} highlighted */
export function drawGrid(context, view, theme, highlighted) {
  for (const level of view.levels)
    write(context, String(level), TRACE.gutter / 2 - 2, view.y(level), { colour: theme.muted });
  view.columns.forEach((feature, column) => {
    const [left, width, axis] = [view.lefts[feature], view.columnWidth, view.scene.axes[feature]];
    context.globalAlpha = feature === highlighted ? 0.14 : 0.3 * ((column + view.firstColumn) % 2);
    context.fillStyle = feature === highlighted ? theme.mark : theme.faint;
    context.fillRect(left, 0, width, view.height);
    context.globalAlpha = 1;
    write(context, view.scene.titles[feature], left + width / 2, 12, {
      colour: theme.ink,
      size: 11,
      bold: true,
      width: width - 6,
    });
    if (!axis) return;
    const [start, end] = axis.extent.map((x) => left + width * x);
    const small = { colour: theme.muted, size: 9 };
    if (axis.hasSlot) write(context, "NA", left + width * view.scene.slot, 32, small);
    const stride = Math.ceil((30 * axis.ticks.length) / (end - start));
    axis.ticks.forEach(([x, text], i) => {
      if (i % stride) return;
      write(context, text, left + width * x, TRACE.header - 9, small);
      context.fillRect(left + width * x - 0.5, TRACE.header - 3, 1, 3);
    });
    drawCategoryLabels(context, axis.labels, start, end, small);
    for (const level of view.levels) {
      context.fillStyle = theme.faint;
      context.fillRect(start, view.y(level) - 0.5, end - start, 1);
      if (axis.hasSlot)
        context.fillRect(left + width * view.scene.slot - 3, view.y(level) - 0.5, 6, 1);
      if (axis.boxes[level])
        drawBoxes(
          context,
          unpack(axis.boxes[level]),
          axis.labels.length,
          start,
          end,
          view.y(level),
          theme,
        );
    }
  });
}

/**
 * @param {CanvasRenderingContext2D} context @param {string[]} labels @param {number} start
 * @param {number} end @param {{colour: string, size: number}} style
 */
function drawCategoryLabels(context, labels, start, end, style) {
  const width = (end - start) / labels.length;
  if (labels.length && width < 8)
    return write(
      context,
      `${labels.length} categories`,
      (start + end) / 2,
      TRACE.header - 9,
      style,
    );
  labels.forEach((label, i) => {
    context.save();
    context.translate(start + (i + 0.5) * width, TRACE.header - (width < 22 ? 0 : 9));
    if (width < 22) context.rotate(-Math.PI / 2);
    write(
      context,
      label,
      0,
      0,
      width < 22 ? { ...style, align: "left", width: 30 } : { ...style, width: width - 2 },
    );
    context.restore();
  });
}

/**
 * @param {CanvasRenderingContext2D} context @param {ArrayLike<number>} shades @param {number} nLabels
 * @param {number} start @param {number} end @param {number} y @param {Theme} theme
 */
function drawBoxes(context, shades, nLabels, start, end, y, theme) {
  const [width, height] = [(end - start) / nLabels, (2 * TRACE.tick * nLabels) / shades.length];
  const gap = width > 4 ? 1 : 0;
  context.fillStyle = theme.ink;
  for (let i = 0; i < shades.length; i++) {
    context.globalAlpha = 0.08 + (0.62 * shades[i]) / 255;
    context.fillRect(
      start + (i % nLabels) * width,
      y - TRACE.tick + Math.floor(i / nLabels) * height,
      width - gap,
      height - 0.5,
    );
  }
  context.globalAlpha = 1;
}

/** Adds the ticks and edges to a canvas. @param {CanvasRenderingContext2D} context @param {Viewport} view @param {Ink} ink */
export function drawTraces(context, view, ink) {
  const ratio = context.canvas.width / view.width;
  const image = new ImageData(context.canvas.width, context.canvas.height);
  /** @param {number} level @param {boolean} isEdge @returns {import("./density.js").Band} */
  const band = (level, isEdge) => {
    const room = view.scene.levelStarts[level + 1] - view.scene.levelStarts[level];
    const [from, to, weight] = [0, 0, 0].map(() => new Float32Array(room));
    const colour = new Uint8Array(room);
    let count = 0;
    view.each(level, (i) => {
      to[count] = ratio * view.x(i);
      from[count] = isEdge ? ratio * view.edgeStart(i) : to[count];
      weight[count] = ink.weight(i);
      colour[count] = ink.entry[i] ?? 0;
      if (from[count] >= 0 && weight[count] > 0) count++;
    });
    const ends = isEdge
      ? [view.y(level - 1) + TRACE.tick, view.y(level) - TRACE.tick]
      : [view.y(level) - TRACE.tick, view.y(level) + TRACE.tick];
    const [top, bottom] = ends.map((y) => Math.round(ratio * y));
    return {
      top,
      height: bottom - top,
      thickness: ratio * (isEdge ? 1.2 : 1.8),
      count,
      from,
      to,
      weight,
      colour,
    };
  };
  const palette = ink.colours.map(channels);
  paintBands(
    image,
    view.levels.slice(1).map((level) => band(level, true)),
    palette,
    ink.opacity,
  );
  paintBands(
    image,
    view.levels.map((level) => band(level, false)),
    palette,
    1.5 * ink.opacity,
  );
  // putImageData would replace the grid; going through a second canvas blends with it.
  const layer = new OffscreenCanvas(image.width, image.height);
  layer.getContext("2d")?.putImageData(image, 0, 0);
  context.drawImage(layer, 0, 0, view.width, view.height);
}

/** Marks a feature's cut points in each of its cells. @param {CanvasRenderingContext2D} context @param {Viewport} view @param {number} feature @param {string} colour */
export function drawCutPoints(context, view, feature, colour) {
  context.fillStyle = colour;
  for (const level of view.columns.includes(feature) ? view.levels : []) {
    const places = new Set();
    view.each(level, (i) => view.scene.feature[i] === feature && places.add(Math.round(view.x(i))));
    for (const x of places) context.fillRect(x - 0.5, view.y(level) - 2, 1.5, 4);
  }
}

/** Strokes the way from the root to a split. @param {CanvasRenderingContext2D} context @param {Viewport} view @param {number} split @param {string} colour */
export function drawPath(context, view, split, colour) {
  Object.assign(context, { strokeStyle: colour, lineWidth: 2.5, lineCap: "round" });
  context.beginPath();
  for (const i of view.scene.path(split)) {
    const level = view.scene.depth[i];
    if (!view.levels.includes(level)) continue;
    context.moveTo(view.x(i), view.y(level) + TRACE.tick);
    context.lineTo(view.x(i), view.y(level) - TRACE.tick);
    if (level > view.firstLevel) context.lineTo(view.edgeStart(i), view.y(level - 1) + TRACE.tick);
  }
  context.stroke();
}
