// The splits of a trace plot, where they fall on the canvas, and what they say.
import { clamp, formatNumber, unpack } from "./arrays.js";

/**
 * @typedef {object} Axis
 * @property {[number, number]} extent
 * @property {[number, string][]} ticks
 * @property {string[]} labels
 * @property {boolean} hasSlot
 * @property {Record<string, import("./arrays.js").Packed>} boxes by depth
 */

export const TRACE = {
  gutter: 26,
  header: 52,
  tick: 6,
  leastColumn: 84,
  mostLevels: 14,
  sideShift: 2,
};

/** Parallel arrays with one entry a drawn split, level by level. */
export class Scene {
  /** @param {any} data */
  constructor(data) {
    this.feature = unpack(data.feature);
    this.position = new Float32Array(unpack(data.position)).map((steps) => steps / 65535);
    this.rule = unpack(data.rule); // empty if no split has one
    this.threshold = unpack(data.threshold);
    this.size = this.feature.length;
    this.parent = new Int32Array(this.size).fill(-1);
    this.side = new Uint8Array(this.size);
    this.depth = new Uint16Array(this.size);
    this.tree = new Int32Array(this.size);
    // The roots come first; then each split's children, in their parents' order.
    const [rootTrees, sides] = [unpack(data.rootTrees), unpack(data.sides)];
    this.tree.set(rootTrees);
    for (let i = 0, child = rootTrees.length; i < this.size; i++) {
      for (let side = 0; side < 2; side++) {
        if (!((sides[i] >> side) & 1)) continue;
        this.parent[child] = i;
        this.side[child] = side;
        this.depth[child] = this.depth[i] + 1;
        this.tree[child++] = this.tree[i];
      }
    }
    this.rules = /** @type {string[][]} */ (data.rules);
    this.titles = /** @type {string[]} */ (data.titles);
    this.axes = /** @type {Record<number, Axis | undefined>} */ (data.axes);
    this.models = /** @type {[string, number][]} */ (data.models);
    this.slot = /** @type {number} */ (data.slot);
    this.totals = /** @type {{splits: number, features: number, levels: number}} */ (data.totals);
    /** Where each level begins, then where the last one ends. */
    this.levelStarts = [0];
    for (let i = 1; i <= this.size; i++)
      if (this.depth[i] !== this.depth[i - 1]) this.levelStarts.push(i);
    this.nLevels = this.levelStarts.length - 1;
  }

  /** The condition for one side of a split. @param {number} i @param {number} side */
  condition(i, side) {
    if (this.rule[i] >= 0) return this.rules[this.rule[i]][side];
    return `${this.titles[this.feature[i]]} ${side ? ">" : "≤"} ${formatNumber(this.threshold[i], 6)}`;
  }

  /** A split and its ancestors, from the root down. @param {number} i */
  path(i) {
    const path = [];
    for (let node = i; node >= 0; node = this.parent[node]) path.push(node);
    return path.reverse();
  }

  /** @param {number} i */
  treeName(i) {
    let tree = this.tree[i];
    for (const [name, nTrees] of this.models) {
      if (tree < nTrees)
        return this.models.length > 1 ? `Tree ${tree} of model ${name}` : `Tree ${tree}`;
      tree -= nTrees;
    }
    return "";
  }
}

/** The columns and levels that are in view, in CSS pixels. */
export class Viewport {
  /**
   * @param {Scene} scene @param {number[]} order @param {number} width
   * @param {{column: number, level: number, zoom: number}} scroll
   */
  constructor(scene, order, width, scroll) {
    const fitting = Math.min(order.length, Math.floor((width - TRACE.gutter) / TRACE.leastColumn));
    const nColumns = clamp(Math.round(fitting / scroll.zoom), 1, Math.max(1, order.length));
    this.scene = scene;
    this.width = width;
    this.firstColumn = clamp(Math.round(scroll.column), 0, Math.max(0, order.length - nColumns));
    this.columns = order.slice(this.firstColumn, this.firstColumn + nColumns);
    this.columnWidth = (width - TRACE.gutter) / nColumns;
    const nLevels = Math.min(scene.nLevels, TRACE.mostLevels);
    this.firstLevel = clamp(scroll.level, 0, scene.nLevels - nLevels);
    this.levels = Array.from({ length: nLevels }, (_, i) => this.firstLevel + i);
    this.levelHeight = clamp(Math.floor(520 / Math.max(1, nLevels - 1)), 44, 90);
    this.height = this.y(this.firstLevel + Math.max(0, nLevels - 1)) + 16;
    /** The x of each feature's column; NaN if it is out of view. */
    this.lefts = new Float64Array(scene.titles.length).fill(NaN);
    this.columns.forEach(
      (feature, i) => (this.lefts[feature] = TRACE.gutter + i * this.columnWidth),
    );
  }

  /** @param {number} i */
  x(i) {
    return this.lefts[this.scene.feature[i]] + this.columnWidth * this.scene.position[i];
  }

  /** Where the edge to a split leaves its parent: just to one side of the tick. @param {number} i */
  edgeStart(i) {
    return this.x(this.scene.parent[i]) + (this.scene.side[i] ? TRACE.sideShift : -TRACE.sideShift);
  }

  /** @param {number} level */
  y(level) {
    return TRACE.header + 10 + (level - this.firstLevel) * this.levelHeight;
  }

  /** The position among the columns in view. @param {number} x */
  columnAt(x) {
    return clamp(Math.floor((x - TRACE.gutter) / this.columnWidth), 0, this.columns.length - 1);
  }

  /** @param {number} y */
  levelAt(y) {
    return this.firstLevel + (y - this.y(this.firstLevel)) / this.levelHeight;
  }

  /** Calls back for each split of a level that is in view. @param {number} level @param {(i: number) => void} visit */
  each(level, visit) {
    if (!this.levels.includes(level)) return;
    const { levelStarts, feature } = this.scene;
    for (let i = levelStarts[level]; i < levelStarts[level + 1]; i++)
      if (this.lefts[feature[i]] >= 0) visit(i);
  }

  /** The split whose tick or edge is under a point, or -1. @param {{x: number, y: number}} at */
  nearest({ x, y }) {
    const place = this.levelAt(y);
    const onTicks = Math.abs(y - this.y(Math.round(place))) <= TRACE.tick + 1;
    const level = onTicks ? Math.round(place) : Math.ceil(place);
    const drop = this.levelHeight - 2 * TRACE.tick;
    const share = (y - this.y(level - 1) - TRACE.tick) / drop;
    let [found, least] = [-1, 3.5];
    if (!onTicks && level <= this.firstLevel) return found;
    this.each(level, (i) => {
      const run = onTicks ? 0 : this.x(i) - this.edgeStart(i);
      const distance = Math.abs(this.x(i) - (1 - share) * run - x) / Math.hypot(1, run / drop);
      if (distance < least) [found, least] = [i, distance];
    });
    return found;
  }

  /** The splits whose ticks lie in a box. @param {{x: number, y: number}} a @param {{x: number, y: number}} b */
  inBox(a, b) {
    /** @type {number[]} */
    const found = [];
    for (const level of this.levels) {
      if (Math.abs(this.y(level) - (a.y + b.y) / 2) > Math.abs(a.y - b.y) / 2 + TRACE.tick)
        continue;
      this.each(level, (i) => (this.x(i) - a.x) * (this.x(i) - b.x) <= 0 && found.push(i));
    }
    return found;
  }
}
