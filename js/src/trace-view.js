// Where the columns and levels of a trace plot fall, in CSS pixels. viewport.py does the same.
import { clamp } from "./arrays.js";

/** @typedef {{x: number, y: number}} Point */

/** The features that have a column of their own. All the others share one last column. */
export class Viewport {
  /**
   * @param {import("./trace-scene.js").Scene} scene @param {number[]} order @param {number} width
   * @param {number} first @param {number | null} wanted how many columns
   */
  constructor(scene, order, width, first, wanted) {
    const { sizes } = scene;
    const room = width - sizes.gutter;
    const fitting = (/** @type {number} */ each) => Math.floor((room - sizes.other_column) / each);
    const fits = order.length * sizes.narrow_column * 1.25 <= room;
    wanted ??= fits ? order.length : fitting(sizes.usual_column);
    const n = Math.min(Math.max(wanted, 1), order.length, Math.max(1, fitting(sizes.least_column)));
    this.scene = scene;
    this.width = width;
    this.firstColumn = clamp(first, 0, order.length - n);
    this.columns = order.slice(this.firstColumn, this.firstColumn + n);
    /** The column of each feature. */
    this.place = new Int32Array(scene.titles.length).fill(n);
    this.columns.forEach((feature, column) => (this.place[feature] = column));
    this.nOthers = Object.keys(scene.axes).filter((f) => this.place[Number(f)] === n).length;
    this.isNarrow = room - (this.nOthers ? sizes.other_column : 0) < n * sizes.narrow_column;
    const margin = this.nOthers || this.isNarrow ? sizes.other_column : 0;
    this.columnWidth = (room - margin) / Math.max(n, 1);
    // By feature. A narrow column has no axis, and neither has the shared one.
    const shared = this.left(n) + sizes.other_column / 2;
    this.origins = Float64Array.from(this.place, (column) =>
      column < n ? this.left(column + (this.isNarrow ? 0.5 : 0)) : shared,
    );
    this.scales = Float64Array.from(this.place, (column) =>
      column < n && !this.isNarrow ? this.columnWidth : 0,
    );
    this.isStaggered = this.columnWidth < sizes.staggered_column;
    const longest = Math.max(0, ...this.columns.map((feature) => scene.titles[feature].length));
    const names = Math.min(longest * sizes.letter, sizes.longest_name) + 10;
    const widths = this.columns.map((feature) => this.labelWidth(scene.axes[feature]));
    const hasUpright = widths.some((each) => each >= sizes.least_label && each < sizes.level_label);
    const wide = hasUpright ? sizes.upright_labels + 22 : sizes.header;
    this.header = /** @type {number} */ (this.isNarrow ? Math.max(names, 36) : wide);
    this.levelHeight = clamp(Math.floor(480 / Math.max(1, scene.nLevels - 1)), 74, 96);
    this.bottom = this.y(Math.max(0, scene.nLevels - 1)) + 20;
    this.height = this.bottom + (this.isStaggered ? names : 0);
  }

  /** Of each category. @param {import("./trace-scene.js").Axis} [axis] @returns {number} */
  labelWidth(axis) {
    return axis
      ? (this.columnWidth * (axis.extent[1] - axis.extent[0])) / axis.labels.length
      : Infinity;
  }

  /** The column of a split. @param {number} i */
  column(i) {
    return this.place[this.scene.feature[i]];
  }

  /** @param {number} column */
  left(column) {
    return this.scene.sizes.gutter + column * this.columnWidth;
  }

  /** Of a split. @param {number} i */
  x(i) {
    const feature = this.scene.feature[i];
    return this.origins[feature] + this.scales[feature] * this.scene.position[i];
  }

  /** Where the edge to a split leaves its parent: just to one side of the tick. @param {number} i */
  edgeStart(i) {
    return this.x(this.scene.parent[i]) + 4 * this.scene.side[i] - 2;
  }

  /** Of a level's axes. @param {number} level */
  y(level) {
    return this.header + this.scene.sizes.bar + 14 + level * this.levelHeight;
  }

  /** The top and the bottom of the edges that lead to a level. @param {number} level */
  band(level) {
    return [this.y(level - 1) + this.scene.sizes.box + 1, this.y(level) - this.scene.sizes.bar];
  }

  /** The shared column is one past those in view. @param {number} x */
  columnAt(x) {
    const last = this.columns.length - (this.nOthers ? 0 : 1);
    return clamp(Math.floor((x - this.left(0)) / this.columnWidth), 0, last);
  }

  /** The first level whose cells end below a height. @param {number} y */
  levelAt(y) {
    return Math.max(0, Math.ceil((y - this.band(1)[0] - 2) / this.levelHeight));
  }

  /** The splits whose ticks lie in a box. @param {Point} a @param {Point} b */
  inBox(a, b) {
    const { depth, sizes } = this.scene;
    const [top, bottom] = [Math.min(a.y, b.y) - sizes.box, Math.max(a.y, b.y) + sizes.bar];
    return this.scene.where(
      (i) =>
        this.y(depth[i]) >= top &&
        this.y(depth[i]) <= bottom &&
        (this.x(i) - a.x) * (this.x(i) - b.x) <= 0,
    );
  }
}
