// What the pointer is told about a split or a cell of the trace plot.
import { extent, formatCount, formatNumber, unpack } from "./arrays.js";
import { element } from "./dom.js";

const MOST_PATH_LINES = 10;
const CELL_BINS = 24;

/**
 * @param {import("./trace-scene.js").Scene} scene @param {number} i
 * @param {{title: string, counts: ArrayLike<number>}} rows
 */
export function describeSplit(scene, i, rows) {
  const steps = scene
    .path(i)
    .slice(1)
    .map((node) => scene.condition(scene.parent[node], scene.side[node]));
  const path = steps.length > MOST_PATH_LINES ? ["…", ...steps.slice(-MOST_PATH_LINES)] : steps;
  return [
    element("b", {}, scene.condition(i, 0)),
    `${scene.treeName(i)}, depth ${scene.depth[i]} · ${formatCount(rows.counts[i])} ${rows.title}`,
    ...path.map((step, k) => `${k ? "and" : "where"} ${step}`),
  ];
}

/** @param {import("./trace-scene.js").Viewport} view @param {number} feature @param {number} level */
export function describeCell(view, feature, level) {
  const { scene } = view;
  const axis = scene.axes[feature];
  /** @type {number[]} */
  const members = [];
  view.each(level, (i) => scene.feature[i] === feature && members.push(i));
  const atLevel = scene.levelStarts[level + 1] - scene.levelStarts[level];
  const percent = (/** @type {number} */ whole) =>
    `${formatNumber((100 * members.length) / whole, 2)}%`;
  const lines = [
    element("b", {}, `${scene.titles[feature]}, depth ${level}`),
    `${formatCount(members.length)} splits: ${percent(atLevel)} of this depth, ${percent(scene.totals.splits)} of all`,
  ];
  if (!members.length || !axis) return lines;
  if (axis.labels.length) return [...lines, ...setApart(axis.labels, unpack(axis.boxes[level]))];

  const bins = new Array(CELL_BINS).fill(0);
  for (const i of members) bins[Math.floor(scene.position[i] * CELL_BINS)]++;
  const bars = bins.map((count) => {
    const bar = element("i");
    bar.style.height = `${(100 * count) / Math.max(...bins)}%`;
    return bar;
  });
  const [low, high] = extent(
    members.filter((i) => !(scene.rule[i] >= 0)).map((i) => scene.threshold[i]),
  );
  const range = low <= high ? `cut points from ${formatNumber(low)} to ${formatNumber(high)}` : "";
  return [...lines, element("span", { className: "treeexplore-spark" }, ...bars), range];
}

/** @param {string[]} labels @param {ArrayLike<number>} shades */
function setApart(labels, shades) {
  const shares = labels.map(() => 0);
  for (let i = 0; i < shades.length; i++)
    shares[i % labels.length] += (shades[i] * labels.length) / (255 * shades.length);
  const ranked = labels
    .map((_, i) => i)
    .filter((i) => shares[i] > 0)
    .sort((a, b) => shares[b] - shares[a]);
  return ranked
    .slice(0, 6)
    .map((i) => `${labels[i]}: set apart by ${Math.round(100 * shares[i])}%`);
}
