// The trace plot in words: its dominant splits and paths, or what surrounds the selection.
import { formatCount } from "./arrays.js";
import { button, element } from "./dom.js";
import { percent, plural } from "./trace-words.js";

/** @typedef {import("./trace-scene.js").Scene} Scene */
/** @typedef {{text: string, amount: number, splits?: () => number[]}} Item */
/**
 * @typedef {object} Actions
 * @property {(splits: number[], features?: number[]) => void} select and bring features into view
 * @property {(features: number[]) => void} show
 */

const MOST_RULES = 30;
const LONGEST_PATH = 4;

/** Splits grouped by a key, the largest group first. @param {number[]} splits @param {(i: number) => number} key */
export function ranked(splits, key) {
  /** @type {Map<number, number[]>} */
  const groups = new Map();
  for (const i of splits) groups.get(key(i))?.push(i) ?? groups.set(key(i), [i]);
  return [...groups.values()].sort((a, b) => b.length - a.length);
}

/**
 * @param {string} title @param {string} unit @param {Item[]} items @param {(n: number) => string} format
 * @param {(splits: number[]) => void} open @param {HTMLElement[]} controls
 */
function list(title, unit, items, format, open, ...controls) {
  const most = items.reduce((largest, item) => Math.max(largest, item.amount), 0);
  const rows = items.map(({ text, amount, splits }) => {
    const cells = [element("span", {}, text), element("span", {}, format(amount))];
    const row = element("li", { title: text }, ...cells);
    row.style.setProperty("--share", `${(100 * amount) / most}%`);
    if (!splits) return row;
    const onkeydown = (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && row.click();
    return Object.assign(row, { tabIndex: 0, onclick: () => open(splits()), onkeydown });
  });
  const note = element("span", { className: "treeexplore-note" }, unit);
  const header = element("header", {}, element("b", {}, title), ...controls, note);
  return element("section", { ariaLabel: title }, header, element("ol", {}, ...rows));
}

/** For each rule, its gain and the number of trees that use it. @param {Scene} scene */
function ruleTotals({ size, rule, tree, gain, numbers, models }) {
  const [gains, nTrees] = [new Float64Array(numbers.length), new Float64Array(numbers.length)];
  // Chains each tree's splits together, since the scene has them by level.
  const last = new Int32Array(models.reduce((sum, model) => sum + model[1], 0)).fill(-1);
  const previous = new Int32Array(size);
  for (let i = 0; i < size; i++) {
    gains[rule[i]] += gain[i];
    previous[i] = last[tree[i]];
    last[tree[i]] = i;
  }
  const seenIn = new Int32Array(numbers.length).fill(-1);
  for (let own = 0; own < last.length; own++)
    for (let i = last[own]; i >= 0; i = previous[i]) {
      if (seenIn[rule[i]] !== own) nTrees[rule[i]]++;
      seenIn[rule[i]] = own;
    }
  return [gains, nTrees];
}

/** The rules with the largest totals. @param {Scene} scene @param {Float64Array} totals @returns {Item[]} */
function leadingRules(scene, totals) {
  /** @type {number[]} */
  const best = [];
  for (let rule = 0, least = 0; rule < totals.length; rule++) {
    if (totals[rule] <= least) continue;
    best.push(rule);
    best.sort((a, b) => totals[b] - totals[a]).splice(MOST_RULES);
    if (best.length === MOST_RULES) least = totals[best[MOST_RULES - 1]];
  }
  return best.map((rule) => ({
    text: scene.words(rule, 0),
    amount: totals[rule],
    splits: () => scene.where((i) => scene.rule[i] === rule),
  }));
}

/**
 * The sequences of features with which the most trees begin. Each goes on for as long as half of
 * the trees that took its first step stay together.
 * @param {Scene} scene @returns {Item[]}
 */
function leadingPaths(scene) {
  const { feature, parent, titles } = scene;
  const byTrees = (/** @type {number[]} */ splits, /** @type {(i: number) => number} */ key) =>
    ranked(splits, key)
      .map((own) => ({ own, amount: scene.countTrees(own) }))
      .sort((a, b) => b.amount - a.amount);
  const first = scene.where(() => true, Math.min(1, Math.max(0, scene.nLevels - 1)));
  const steps = byTrees(first, (i) => (feature[parent[i]] ?? 0) * titles.length + feature[i]);
  const paths = steps.slice(0, MOST_RULES).map((step) => {
    let path = step;
    for (let level = 2; level < Math.min(LONGEST_PATH, scene.nLevels); level++) {
      const above = new Set(path.own);
      const [next] = byTrees(
        scene.where((i) => above.has(parent[i]), level),
        (i) => feature[i],
      );
      if (!next || 2 * next.amount < step.amount) break;
      path = next;
    }
    const names = scene.path(path.own[0]).map((i) => titles[feature[i]]);
    return { text: names.join(" → "), amount: path.amount, splits: () => path.own };
  });
  return paths.sort((a, b) => b.amount - a.amount);
}

/** @param {Scene} scene @param {Actions} actions */
export function dominantLists(scene, { select }) {
  const open = (/** @type {number[]} */ splits) => select(splits, [scene.feature[splits[0]]]);
  const openPath = (/** @type {number[]} */ splits) =>
    select(
      splits,
      scene.path(splits[0]).map((i) => scene.feature[i]),
    );
  const [strongest, commonest] = ruleTotals(scene).map((totals) => leadingRules(scene, totals));
  return [
    list("Strongest splits", "share of all gain", strongest, percent, open),
    list("Commonest splits", "trees", commonest, formatCount, open),
    list("Commonest paths from the root", "trees", leadingPaths(scene), formatCount, openPath),
  ];
}

/** @param {Scene} scene @param {import("./trace-marks.js").Marked} marked @param {Actions} actions */
export function selectionLists(scene, marked, { select, show }) {
  const { splits, sides } = marked;
  const { feature, parent, rule } = scene;
  const open = (/** @type {number[]} */ own) => select(own, [feature[own[0]]]);
  const byFeature = (/** @type {number[]} */ all) => ranked(all, (i) => feature[i]);
  /** @param {number[][]} groups @param {string} rest @param {number} total @returns {Item[]} */
  const items = (groups, rest, total) => {
    const amount = total - groups.reduce((sum, own) => sum + own.length, 0);
    const named = groups.map((own) => ({
      text: scene.titles[feature[own[0]]],
      amount: own.length,
      splits: () => [...new Set(own)],
    }));
    return amount ? [...named, { text: rest, amount }] : named;
  };
  const before = byFeature(
    sides.length ? splits : splits.map((i) => parent[i]).filter((i) => i >= 0),
  );
  const after = byFeature(scene.following(marked));
  const nBranches = splits.length * (sides.length ? 1 : 2);

  const sideOf = new Map(splits.map((i, k) => [i, sides[k] ?? 0]));
  const groups = ranked(splits, (i) => 2 * rule[i] + (sideOf.get(i) ?? 0));
  /** @type {Item[]} */
  const rules = groups.slice(0, MOST_RULES).map((own) => ({
    text: scene.words(rule[own[0]], sideOf.get(own[0]) ?? 0),
    amount: own.length,
    splits: () => own,
  }));
  const nUnlisted = splits.length - rules.reduce((sum, item) => sum + item.amount, 0);
  if (nUnlisted)
    rules.push({ text: `(${plural(groups.length - MOST_RULES, "more rule")})`, amount: nUnlisted });

  const controls = [button("Clear", () => select([]), "Deselect")];
  if (splits.length === 1) {
    const alike = scene.where((i) => rule[i] === rule[splits[0]], scene.depth[splits[0]]);
    const title = "Select every split with this rule at this depth";
    if (alike.length > 1)
      controls.push(button(`All ${formatCount(alike.length)} alike`, () => select(alike), title));
  }
  const neighbours = [...before, ...after].sort((a, b) => b.length - a.length);
  const features = [...byFeature(splits).slice(0, 3), ...neighbours].map((own) => feature[own[0]]);
  const bring = button("Show columns", () => show(features), "Bring these features into view");
  const following = items(after, "(a leaf, or not drawn)", nBranches);
  return [
    list("Before", "splits", items(before, "(nothing: a root)", splits.length), formatCount, open),
    list("Selected", "splits", rules, formatCount, open, ...controls),
    list("After", "branches", following, formatCount, open, bring),
  ];
}
