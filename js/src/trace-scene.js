// The splits of a trace plot, and what they say. Python has already worded every rule.
import { unpack } from "./arrays.js";

/**
 * @typedef {object} Axis
 * @property {[number, number]} extent the part of a cell that it takes
 * @property {[number, number] | null} span the numbers at its ends
 * @property {[number, string][]} ticks
 * @property {string[]} labels
 * @property {boolean} hasSlot
 * @property {Record<string, import("./arrays.js").Packed>} shades by depth, one for each label
 */
/**
 * A run of rules: how many, their feature, their position if their number does not give it, and
 * the words of each side, cut in two where the number goes.
 * @typedef {[number, number, number | null, string[], string[]]} Form
 */

/** Parallel arrays with one entry a drawn split, level by level, and by tree within a level. */
export class Scene {
  /** @param {any} data */
  constructor(data) {
    this.titles = /** @type {string[]} */ (data.titles);
    this.axes = /** @type {Record<number, Axis | undefined>} */ (data.axes);
    this.models = /** @type {[string, number][]} */ (data.models);
    this.forms = /** @type {Form[]} */ (data.forms);
    this.sizes = /** @type {Record<string, number>} */ (data.sizes);
    this.slot = /** @type {number} */ (data.slot);
    this.caption = /** @type {string} */ (data.caption);

    // One entry a rule.
    this.numbers = unpack(data.numbers);
    this.form = new Int32Array(this.numbers.length);
    this.rulePosition = new Float32Array(this.numbers.length);
    let rule = 0;
    this.forms.forEach(([count, feature, position], form) => {
      const { extent, span } = /** @type {Axis} */ (this.axes[feature]);
      const [low, high] = span ?? [0, 1];
      const scale = (extent[1] - extent[0]) / (high - low);
      for (const end = rule + count; rule < end; rule++) {
        const number = this.numbers[rule];
        this.form[rule] = form;
        this.rulePosition[rule] =
          position ?? (Number.isFinite(number) ? extent[0] + scale * (number - low) : this.slot);
      }
    });

    this.rule = unpack(data.rule);
    this.size = this.rule.length;
    this.gain = new Float32Array(new Uint32Array(unpack(data.gain)).map((top) => top << 16).buffer);
    this.feature = new Int32Array(this.size);
    this.position = new Float32Array(this.size);
    this.parent = new Int32Array(this.size).fill(-1);
    this.side = new Uint8Array(this.size);
    this.depth = new Uint16Array(this.size);
    this.tree = new Int32Array(this.size);
    /** Where each level begins, then where the last one ends. */
    this.levelStarts = [0];
    // The roots come first; then each split's children, in their parents' order.
    const [rootTrees, sides] = [unpack(data.rootTrees), unpack(data.sides)];
    this.tree.set(rootTrees);
    for (let i = 0, child = rootTrees.length; i < this.size; i++) {
      this.feature[i] = this.forms[this.form[this.rule[i]]][1];
      this.position[i] = this.rulePosition[this.rule[i]];
      if (i && this.depth[i] !== this.depth[i - 1]) this.levelStarts.push(i);
      for (let side = 0; side < 2; side++) {
        if (!((sides[i] >> side) & 1)) continue;
        this.parent[child] = i;
        this.side[child] = side;
        this.depth[child] = this.depth[i] + 1;
        this.tree[child++] = this.tree[i];
      }
    }
    if (this.size) this.levelStarts.push(this.size);
    this.nLevels = this.levelStarts.length - 1;
  }

  /** The condition for one side of a rule. @param {number} rule @param {number} side */
  words(rule, side) {
    const form = this.forms[this.form[rule]];
    return (side ? form[4] : form[3]).join(String(this.numbers[rule]));
  }

  /**
   * The splits that pass a test, at one level or at all.
   * @param {(i: number) => boolean} test @param {number} [level]
   */
  where(test, level) {
    const [start, end] = level === undefined ? [0, this.size] : this.levelStarts.slice(level);
    const found = [];
    for (let i = start; i < end; i++) if (test(i)) found.push(i);
    return found;
  }

  /** @param {number[]} splits */
  countTrees(splits) {
    return new Set(splits.map((i) => this.tree[i])).size;
  }

  /** A split and its ancestors, from the root down. @param {number} i */
  path(i) {
    const path = [];
    for (let node = i; node >= 0; node = this.parent[node]) path.push(node);
    return path.reverse();
  }

  /** The splits just below a selection. @param {import("./trace-marks.js").Marked} marked */
  following({ splits, sides }) {
    const open = new Uint8Array(this.size); // a bit for each side
    splits.forEach((i, k) => (open[i] = sides.length ? 1 << sides[k] : 3));
    return this.where((i) => Boolean(open[this.parent[i]] & (1 << this.side[i])));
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
