// Paints the grid of a trace plot: the columns with their names, the axes and the category boxes.
import { formatCount, unpack } from "./arrays.js";
import { write } from "./dom.js";

/** @typedef {import("./trace-view.js").Viewport} Viewport */
/** @typedef {import("./dom.js").Theme} Theme */

/** @param {CanvasRenderingContext2D} context @param {Viewport} view @param {Theme} theme @param {number} highlighted */
export function drawGrid(context, view, theme, highlighted) {
  const { sizes, nLevels, axes } = view.scene;
  const top = view.isNarrow ? view.header : 0;
  const shade = (
    /** @type {number} */ column,
    /** @type {number} */ width,
    colour = "",
    alpha = 1,
  ) => {
    Object.assign(context, { fillStyle: colour, globalAlpha: alpha });
    context.fillRect(view.left(column), top, width, view.bottom - top);
    context.globalAlpha = 1;
  };
  write(context, "depth", 1, view.header - 8, { colour: theme.muted, size: 9, align: "left" });
  for (let level = 0; level < nLevels; level++)
    write(context, String(level), sizes.gutter / 2, view.y(level) - 5, { colour: theme.muted });
  view.columns.forEach((feature, column) => {
    if (feature === highlighted) shade(column, view.columnWidth, theme.accent, 0.18);
    else if (column % 2) shade(column, view.columnWidth, theme.faint, 0.3);
  });
  view.columns.forEach((feature, column) => {
    drawName(context, view, column, theme.ink);
    const axis = axes[feature];
    if (axis && !view.isNarrow) drawAxis(context, view, view.left(column), axis, theme);
  });
  if (!view.nOthers) return;
  shade(view.columns.length, sizes.other_column, theme.faint, 0.7);
  const x = view.left(view.columns.length) + sizes.other_column / 2;
  [`${formatCount(view.nOthers)} other`, view.nOthers > 1 ? "features" : "feature"].forEach(
    (line, i) =>
      write(context, line, x, top + 9 + 12 * i, { colour: theme.muted, size: 11, bold: true }),
  );
}

/**
 * @param {CanvasRenderingContext2D} context @param {string} text @param {number} x @param {number} y
 * @param {number} degrees @param {Parameters<typeof write>[4]} style
 */
function writeTurned(context, text, x, y, degrees, style) {
  context.save();
  context.translate(x, y);
  context.rotate((-degrees * Math.PI) / 180);
  write(context, text, 0, 0, style);
  context.restore();
}

/** @param {CanvasRenderingContext2D} context @param {Viewport} view @param {number} column @param {string} colour */
function drawName(context, view, column, colour) {
  const { sizes, titles } = view.scene;
  const [title, x] = [titles[view.columns[column]], view.left(column + 0.5)];
  if (!view.isNarrow) {
    const style = { colour, size: 10, bold: true, width: view.columnWidth - 4 };
    write(context, "", x, 0, style); // sets the font
    const fits = (/** @type {string} */ text) => context.measureText(text).width <= style.width;
    return twoLines(title, fits).forEach((line, i) => write(context, line, x, 9 + 12 * i, style));
  }
  const isBelow = view.isStaggered && column % 2 === 1;
  const degrees = view.columnWidth < sizes.upright_column ? 90 : 60;
  writeTurned(context, title, x, isBelow ? view.bottom + 3 : view.header - 4, degrees, {
    colour,
    align: isBelow ? "right" : "left",
    width: sizes.longest_name,
  });
}

/**
 * Broken after the last separator that fits, or else in the middle of a word.
 * @param {string} title @param {(text: string) => boolean} fits
 */
function twoLines(title, fits) {
  if (fits(title)) return [title];
  let most = Math.min(title.length, 200);
  while (most > 1 && !fits(title.slice(0, most))) most--;
  const head = title.slice(0, most).match(/^.{2,}[ _.\-/]/)?.[0] ?? "";
  const end = head && fits(title.slice(head.length)) ? head.length : most;
  return [title.slice(0, end), title.slice(end)];
}

/**
 * @param {CanvasRenderingContext2D} context @param {Viewport} view @param {number} left
 * @param {import("./trace-scene.js").Axis} axis @param {Theme} theme
 */
function drawAxis(context, view, left, axis, theme) {
  const { sizes, slot, nLevels } = view.scene;
  const at = (/** @type {number} */ position) => left + view.columnWidth * position;
  const [start, end] = axis.extent.map(at);
  const [small, y] = [{ colour: theme.muted, size: 9 }, view.header - 8];
  const stride = Math.ceil((30 * axis.ticks.length) / (end - start));
  if (axis.hasSlot) write(context, "NA", at(slot), y - 10, small);
  axis.ticks.forEach(([position, text], i) => {
    if (i % stride) return;
    write(context, text, at(position), y, small);
    context.fillRect(at(position) - 0.5, y + 6, 1, 3);
  });
  const width = view.labelWidth(axis);
  if (width < sizes.least_label)
    write(context, `${formatCount(axis.labels.length)} categories`, at(0.5), y, small);
  else
    axis.labels.forEach((label, i) => {
      const x = start + (i + 0.5) * width;
      if (width >= sizes.level_label) write(context, label, x, y, { ...small, width: width - 2 });
      else
        writeTurned(context, label, x, y + 12, 90, {
          ...small,
          align: "left",
          width: sizes.upright_labels,
        });
    });
  for (let level = 0; level < nLevels; level++) {
    context.fillStyle = theme.faint;
    context.fillRect(start, view.y(level), end - start, 1);
    if (axis.hasSlot) context.fillRect(at(slot) - 3, view.y(level), 6, 1);
    if (!axis.shades[level]) continue;
    context.fillStyle = theme.ink;
    unpack(axis.shades[level]).forEach((share, i) => {
      context.globalAlpha = 0.07 + (0.6 * share) / 255;
      context.fillRect(
        start + i * width,
        view.y(level) + 2,
        width - Number(width > 4),
        sizes.box - 1,
      );
    });
    context.globalAlpha = 1;
  }
}
