// One tree as nodes and links, with the path to the selected split marked.
import { formatCount } from "./arrays.js";
import { element } from "./dom.js";

/** @typedef {{x: number, depth: number, parent: number, text: string, rows: number, split: number, closed: boolean, marked: boolean}} TreeNode */

const NODE = { width: 116, across: 122, gap: 22 };

/** @param {string} tag @param {Record<string, string | number>} attributes */
function svgElement(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  return node;
}

/** @param {{title: string, nodes: TreeNode[]}} tree @param {string} counted @param {(split: number) => void} select */
export function treeDiagram({ title, nodes }, counted, select) {
  const centre = (/** @type {TreeNode} */ node) => (node.x + 0.5) * NODE.across;
  const width = Math.max(...nodes.map(centre)) + NODE.across / 2;
  // A grid with a row of boxes and a row of links for each depth, so that a row is as tall as its
  // longest rule.
  const board = element("div");
  board.style.width = `${width}px`;
  /** @type {SVGElement[]} */
  const links = [];
  for (const node of nodes) {
    const above = nodes[node.parent];
    if (above) {
      links[node.depth] ??= board.appendChild(
        svgElement("svg", { width, height: NODE.gap, style: `grid-area: ${2 * node.depth} / 1` }),
      );
      const ends = { x1: centre(above), y1: 0, x2: centre(node), y2: NODE.gap };
      links[node.depth].append(svgElement("line", { ...ends, class: node.marked ? "marked" : "" }));
    }
    const kinds = [
      node.split < 0 && "leaf",
      node.marked && "marked",
      node.closed && "closed",
    ].filter(Boolean);
    const box = element(
      "button",
      { className: kinds.join(" "), disabled: node.split < 0, onclick: () => select(node.split) },
      element("span", {}, node.text),
      element("small", {}, formatCount(node.rows)),
    );
    Object.assign(box.style, {
      gridArea: `${2 * node.depth + 1} / 1`,
      marginLeft: `${centre(node) - NODE.width / 2}px`,
      width: `${NODE.width}px`,
    });
    board.append(box);
  }
  const hint =
    `The left branch is “yes”, and small numbers count ${counted}. ` +
    "A dashed box has more below it; click it to go there.";
  return element(
    "div",
    { className: "treeexplore-tree" },
    element("b", {}, title),
    element("div", { className: "treeexplore-note" }, hint),
    element("div", { className: "treeexplore-board" }, board),
  );
}
