// The trace plot's caption and counts. Rules are worded in Python.
import { formatCount, formatNumber } from "./arrays.js";

/** @param {number} count @param {string} noun */
export function plural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} share */
export function percent(share) {
  return share > 0 && share < 0.001 ? "<0.1%" : `${formatNumber(100 * share, 2)}%`;
}

/**
 * What is drawn, what is not, and how to read it. picture.py says the same.
 * @param {import("./trace-view.js").Viewport} view @param {boolean} isBundled
 * @param {string} weightTitle @param {ArrayLike<number>} weight
 * @param {import("./trace-marks.js").Marked} marked
 */
export function traceCaption(view, isBundled, weightTitle, weight, { splits, sides }) {
  const { scene } = view;
  const nUnreached = scene.where((i) => !weight[i]).length;
  return [
    scene.caption,
    nUnreached && `No row reaches ${formatCount(nUnreached)} of them, which are not drawn.`,
    view.nOthers && `The last column pools ${plural(view.nOthers, "more feature")}.`,
    `${isBundled ? "Width" : "Darkness"} and height show ${weightTitle} within a depth; ×n trees`,
    `share a split${isBundled ? "; a number on a bundle counts its edges" : ""}.`,
    splits.length &&
      `Selected: ${sides.length ? "one branch of " : ""}${plural(splits.length, "split")} in ` +
        `${plural(scene.countTrees(splits), "tree")}.`,
  ]
    .filter(Boolean)
    .join(" ");
}
