// From splits to the marks that stand for them: layers, bundles of edges, and bars of cut points.
import { clamp } from "./arrays.js";

/** @typedef {import("./trace-view.js").Viewport} Viewport */
/** @typedef {{splits: number[], sides: number[]}} Marked `sides` is empty unless it is of branches */
/**
 * Splits to draw, each with the edge from its parent.
 * @typedef {object} Layer
 * @property {ArrayLike<number>} weight 0 for a split that is not in the layer
 * @property {string[]} palette
 * @property {ArrayLike<number>} entry positions in the palette; empty if it has one colour
 * @property {number} alpha
 * @property {boolean} isLabelled
 * @property {boolean} [isSelection]
 */
/**
 * The edges from one cell to another.
 * @typedef {object} Bundle
 * @property {number} from a column
 * @property {number} to
 * @property {number} start the mean x of their tops
 * @property {number} end
 * @property {number} count
 * @property {number} total their weight
 * @property {Float64Array} parts their weight in each colour
 * @property {boolean} isAside it touches the shared column, and so is drawn in the background
 * @property {ArrayLike<number>} weight its layer's
 * @property {number} share of the heaviest one's weight
 * @property {number} lead over an ordinary bundle, on the same scale
 * @property {number} alpha
 */

const FADED = 0.3; // what is not selected
const LEAST_SHARED = 3; // trees, for a tick to say how many

/**
 * Everything; or else everything faded, and over it the selection's trees and then the selection,
 * with what leads to it and follows it. That has the colour of text, which no legend uses.
 * @param {import("./trace-scene.js").Scene} scene @param {Layer} all @param {Marked} marked
 * @param {import("./dom.js").Theme} theme @returns {Layer[]}
 */
export function layers(scene, all, marked, theme) {
  if (!marked.splits.length) return [all];
  const [near, trees] = [new Float32Array(scene.size), new Set()];
  for (const split of marked.splits) {
    trees.add(scene.tree[split]);
    for (let i = split; i >= 0 && !near[i]; i = scene.parent[i]) near[i] = all.weight[i] || 1e-9;
  }
  for (const i of scene.following(marked)) near[i] = all.weight[i] || 1e-9;
  const own = Float32Array.from(all.weight).map((w, i) =>
    trees.has(scene.tree[i]) && !near[i] ? w : 0,
  );
  return [
    { ...all, palette: [theme.muted], entry: [], alpha: FADED, isLabelled: false },
    { ...all, weight: own, alpha: 1.5 * FADED, isLabelled: false },
    { ...all, weight: near, palette: [theme.ink], entry: [], isSelection: true },
  ];
}

/** In the order to draw them, the heaviest last. @param {Viewport} view @param {Layer} layer @param {number} level */
export function bundles(view, { weight, entry, palette, isSelection }, level) {
  const { levelStarts, parent, sizes } = view.scene;
  const other = view.columns.length;
  /** @type {Bundle[]} */
  const byCells = new Array((other + 1) ** 2).fill(null);
  /** @type {Bundle[]} */
  const found = [];
  for (let i = levelStarts[level]; i < levelStarts[level + 1]; i++) {
    if (!(weight[i] > 0)) continue;
    const from = view.column(parent[i]);
    const to = view.column(i);
    let bundle = byCells[from * (other + 1) + to];
    if (!bundle) {
      const isAside = !isSelection && (from === other || to === other);
      const parts = new Float64Array(palette.length);
      bundle = {
        from,
        to,
        start: 0,
        end: 0,
        count: 0,
        total: 0,
        parts,
        isAside,
        share: 0,
        lead: 0,
        alpha: 0,
        weight,
      };
      found.push((byCells[from * (other + 1) + to] = bundle));
    }
    bundle.count++;
    bundle.total += weight[i];
    bundle.parts[entry.length ? entry[i] : 0] += weight[i];
    bundle.start += weight[i] * view.x(parent[i]);
    bundle.end += weight[i] * view.x(i);
  }
  for (const one of found) [one.start, one.end] = [one.start / one.total, one.end / one.total];
  return [true, false].flatMap((isAside) => {
    const group = found.filter((one) => one.isAside === isAside).sort((a, b) => a.total - b.total);
    const most = group.at(-1)?.total ?? 0;
    // All share a fixed amount of ink, however many they are. Only those that stand out get more,
    // so that a depth with no favourite stays a haze.
    const faint = clamp(
      1.5 / group.reduce((sum, one) => sum + one.total / most + 0.1, 0),
      0.015,
      0.2,
    );
    const ordinary = group.at(-sizes.ordinary_rank)?.total ?? 0;
    for (const bundle of group) {
      bundle.share = bundle.total / most;
      bundle.lead = isAside ? 0 : Math.max(0, bundle.total - ordinary) / most;
      bundle.alpha = faint + 0.9 * bundle.lead ** 1.2 + (isSelection ? 0.45 : 0);
    }
    return group;
  });
}

/**
 * A level's histogram of cut points: (bins, colours) weights, with the bins `step` wide from the
 * first column on. `nOther` splits are in the shared column.
 * @param {Viewport} view @param {Layer} layer @param {number} level
 */
export function bars(view, { weight, entry, palette }, level) {
  const { levelStarts, sizes } = view.scene;
  const step = view.isNarrow ? view.columnWidth : sizes.bin;
  const totals = new Float64Array(Math.ceil(view.width / step));
  const parts = new Float64Array(totals.length * palette.length);
  let nOther = 0;
  for (let i = levelStarts[level]; i < levelStarts[level + 1]; i++) {
    if (!(weight[i] > 0)) continue;
    if (view.column(i) === view.columns.length) nOther++;
    else {
      const bin = Math.floor((view.x(i) - sizes.gutter) / step);
      totals[bin] += weight[i];
      parts[bin * palette.length + (entry.length ? entry[i] : 0)] += weight[i];
    }
  }
  return { step, totals, parts, nOther };
}

/**
 * For each level, the ticks in view that the most trees share, as their x and that number.
 * @param {Viewport} view @param {Layer} layer
 */
export function sharedTicks(view, { weight }) {
  const { levelStarts, rule, tree, numbers, sizes } = view.scene;
  const [nTrees, lastTree] = [new Int32Array(numbers.length), new Int32Array(numbers.length)];
  return levelStarts.slice(1).map((end, level) => {
    const shared = [];
    nTrees.fill(0);
    lastTree.fill(-1);
    for (let i = levelStarts[level]; i < end; i++) {
      if (!(weight[i] > 0) || lastTree[rule[i]] === tree[i]) continue;
      lastTree[rule[i]] = tree[i];
      if (++nTrees[rule[i]] === LEAST_SHARED && view.column(i) < view.columns.length)
        shared.push(i);
    }
    shared.sort((a, b) => nTrees[rule[b]] - nTrees[rule[a]] || rule[a] - rule[b]);
    return shared.slice(0, sizes.labelled).map((i) => ({ x: view.x(i), count: nTrees[rule[i]] }));
  });
}
