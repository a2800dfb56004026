// What is under the pointer in a trace plot: what it is told, and what a click would select.
import { extent, formatCount, unpack } from "./arrays.js";
import { element } from "./dom.js";
import { drawPath, strokeBundle } from "./trace-draw.js";
import { ranked } from "./trace-lists.js";
import { percent, plural } from "./trace-words.js";

/** @typedef {import("./trace-view.js").Viewport} Viewport */
/** @typedef {import("./trace-view.js").Point} Point */
/** @typedef {import("./trace-marks.js").Bundle} Bundle */
/** @typedef {{title: string, counts: ArrayLike<number>, isStale: boolean, isLinked: boolean}} Rows */
/**
 * @typedef {object} Target
 * @property {number[]} splits
 * @property {(Node | string)[]} lines
 * @property {(context: CanvasRenderingContext2D) => void} outline
 */

const MOST_PATH_LINES = 10;
const MOST_LISTED = 4;
const CELL_BINS = 24;
const REACH = 3.5; // pixels

/**
 * @param {Viewport} view @param {Point} at @param {Rows} rows
 * @param {Bundle[][] | null} bundles by level, or null if the edges are drawn singly
 * @returns {Target | null}
 */
export function targetAt(view, at, rows, bundles) {
  const [level, column] = [view.levelAt(at.y), view.columnAt(at.x)];
  if (at.y < view.header || (at.y > view.bottom && view.isStaggered)) return whole(view, column);
  if (level >= view.scene.nLevels) return null;
  if (at.y < view.band(level)[1]) {
    if (!level) return null;
    return bundles ? bundleAt(view, at, level, bundles[level]) : edgeAt(view, at, level, rows);
  }
  const hasTicks = !view.isNarrow && column < view.columns.length && at.y <= view.y(level) + 1;
  return (hasTicks && tickAt(view, at, level, rows)) || cell(view, column, level);
}

/** @param {string} text */
const heading = (text) => element("b", {}, text);
/** @param {string} text */
const hint = (text) => element("span", { className: "treeexplore-note" }, text);

/** @param {Viewport} view @param {number} column */
function columnName(view, column) {
  return view.scene.titles[view.columns[column]] ?? plural(view.nOthers, "other feature");
}

/** Of the rules within reach, the one that most splits share. @param {Viewport} view @param {Point} at @param {number} level @param {Rows} rows */
function tickAt(view, at, level, rows) {
  const { scene } = view;
  const near = scene.where((i) => Math.abs(view.x(i) - at.x) <= REACH, level);
  const merit = (/** @type {number[]} */ splits) =>
    splits.length / (0.5 + Math.abs(view.x(splits[0]) - at.x));
  const [best] = ranked(near, (i) => scene.rule[i]).sort((a, b) => merit(b) - merit(a));
  if (!best) return null;
  const busiest = best.reduce((a, b) => (rows.counts[b] > rows.counts[a] ? b : a));
  return oneSplit(view, busiest, rows);
}

/** @param {Viewport} view @param {Point} at @param {number} level @param {Rows} rows */
function edgeAt(view, at, level, rows) {
  const [top, bottom] = view.band(level);
  let [found, least] = [-1, REACH];
  for (let i = view.scene.levelStarts[level]; i < view.scene.levelStarts[level + 1]; i++) {
    const slope = (view.x(i) - view.edgeStart(i)) / (bottom - top);
    const distance = Math.abs(view.x(i) - (bottom - at.y) * slope - at.x) / Math.hypot(1, slope);
    if (distance < least) [found, least] = [i, distance];
  }
  return found < 0 ? null : oneSplit(view, found, rows);
}

/** @param {Viewport} view @param {number} i @param {Rows} rows @returns {Target} */
function oneSplit(view, i, rows) {
  const { scene } = view;
  const depth = scene.depth[i];
  const nSharing = scene.countTrees(scene.where((k) => scene.rule[k] === scene.rule[i], depth));
  const steps = scene
    .path(i)
    .slice(1)
    .map((node) => scene.words(scene.rule[scene.parent[node]], scene.side[node]));
  const hidden = steps.splice(0, Math.max(0, steps.length - MOST_PATH_LINES)).length;
  if (hidden) steps.unshift(`${plural(hidden, "more condition")} hold`);
  const isCounted = rows.counts.length > 0 && !rows.isStale;
  const count = isCounted ? ` · ${formatCount(rows.counts[i])} ${rows.title}` : "";
  const lines = [
    heading(scene.words(scene.rule[i], 0)),
    nSharing > 1 ? `${plural(nSharing, "tree")} share this split at depth ${depth}. One is:` : "",
    `${scene.treeName(i)}, depth ${depth}${count}`,
    ...steps.map((step, k) => `${k ? "and" : "where"} ${step}`),
    rows.isLinked && depth ? hint("Click to narrow the slice to these rows.") : "",
  ];
  return { splits: [i], lines: lines.filter(Boolean), outline: (c) => drawPath(c, view, i) };
}

/** The topmost of those under a point. @param {Viewport} view @param {Point} at @param {number} level @param {Bundle[]} bundles @returns {Target | null} */
function bundleAt(view, at, level, bundles) {
  const { scene } = view;
  const context = /** @type {any} */ (new OffscreenCanvas(1, 1).getContext("2d"));
  const bundle = [...bundles].reverse().find((one) => {
    context.lineWidth = REACH + (one.isAside ? 0 : scene.sizes.widest_bundle * one.share);
    strokeBundle(context, view.band(level), one);
    return context.isPointInStroke(at.x, at.y);
  });
  if (!bundle) return null;
  const splits = scene
    .where(
      (i) => view.column(i) === bundle.to && view.column(scene.parent[i]) === bundle.from,
      level,
    )
    .filter((i) => bundle.weight[i] > 0);
  const step = (/** @type {number} */ i) =>
    `${scene.words(scene.rule[scene.parent[i]], scene.side[i])} → ${scene.words(scene.rule[i], 0)}`;
  const key = (/** @type {number} */ i) =>
    (2 * scene.rule[scene.parent[i]] + scene.side[i]) * scene.numbers.length + scene.rule[i];
  const lines = [
    heading(`${columnName(view, bundle.from)} → ${columnName(view, bundle.to)}`),
    `${plural(splits.length, "edge")} in ${plural(scene.countTrees(splits), "tree")}, ` +
      `from depth ${level - 1} to ${level}`,
    ...commonest(ranked(splits, key), step),
    hint("Click to select the splits that they lead to."),
  ];
  return { splits, lines, outline: (c) => strokeBundle(c, view.band(level), bundle) };
}

/** @param {number[][]} groups @param {(i: number) => string} name */
function commonest(groups, name) {
  const more = groups.length - MOST_LISTED;
  return [
    ...groups.slice(0, MOST_LISTED).map((own) => `${formatCount(own.length)} × ${name(own[0])}`),
    ...(more > 0 ? [`and ${formatCount(more)} more`] : []),
  ];
}

/** @param {Viewport} view @param {number} column @param {number[]} splits */
function contents(view, column, splits) {
  const { scene } = view;
  return column < view.columns.length
    ? commonest(
        ranked(splits, (i) => scene.rule[i]),
        (i) => scene.words(scene.rule[i], 0),
      )
    : commonest(
        ranked(splits, (i) => scene.feature[i]),
        (i) => scene.titles[scene.feature[i]],
      );
}

/** A column's name stands for all its splits. @param {Viewport} view @param {number} column @returns {Target} */
function whole(view, column) {
  const splits = view.scene.where((i) => view.column(i) === column);
  const gain = splits.reduce((sum, i) => sum + view.scene.gain[i], 0);
  const lines = [
    heading(columnName(view, column)),
    `${plural(splits.length, "split")}, with ${percent(gain)} of the gain`,
    ...contents(view, column, splits),
    hint(`Click to select them${column < view.columns.length ? ", or drag the column" : ""}.`),
  ];
  return { splits, lines, outline() {} };
}

/** @param {Viewport} view @param {number} column @param {number} level @returns {Target} */
function cell(view, column, level) {
  const { scene } = view;
  const splits = scene.where((i) => view.column(i) === column, level);
  const atLevel = scene.levelStarts[level + 1] - scene.levelStarts[level];
  const axis = splits.length ? scene.axes[view.columns[column]] : undefined;
  const lines = [
    heading(`${columnName(view, column)}, depth ${level}`),
    `${plural(splits.length, "split")}: ${percent(splits.length / atLevel)} of this depth`,
    ...(!axis ? [] : axis.span ? cutPoints(scene, splits) : setApart(axis, level)),
    ...contents(view, column, splits),
    splits.length ? hint("Click to select them.") : "",
  ];
  const width = column < view.columns.length ? view.columnWidth : scene.sizes.other_column;
  const height = scene.sizes.bar + scene.sizes.box + 2;
  return {
    splits,
    lines,
    outline: (c) => c.strokeRect(view.left(column), view.band(level)[1] - 1, width, height),
  };
}

/** @param {import("./trace-scene.js").Scene} scene @param {number[]} splits */
function cutPoints(scene, splits) {
  const bins = new Array(CELL_BINS).fill(0);
  for (const i of splits) bins[Math.floor(scene.position[i] * CELL_BINS)]++;
  const bars = bins.map((count) => {
    const bar = element("i");
    bar.style.height = `${(100 * count) / Math.max(...bins)}%`;
    return bar;
  });
  const plain = splits
    .map((i) => scene.rule[i])
    .filter((r) => scene.forms[scene.form[r]][2] === null);
  const [low, high] = extent(plain.map((rule) => scene.numbers[rule]));
  const range = low < high ? [hint(`Cut points from ${low} to ${high}`)] : [];
  return [element("span", { className: "treeexplore-spark" }, ...bars), ...range];
}

/** @param {import("./trace-scene.js").Axis} axis @param {number} level */
function setApart({ labels, shades }, level) {
  const shares = unpack(shades[level]);
  const often = labels
    .map((_, i) => i)
    .filter((i) => shares[i] > 0)
    .sort((a, b) => shares[b] - shares[a])
    .slice(0, 6)
    .map((i) => `${labels[i]} ${percent(shares[i] / 255)}`);
  return often.length ? [hint(`Most often set apart: ${often.join(", ")}`)] : [];
}
