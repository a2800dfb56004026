// One tree as nodes and links, with the path to the selected split marked.
import { formatCount } from "./arrays.js";
import { element } from "./dom.js";

/** @typedef {{x: number, depth: number, parent: number, text: string, rows: number, split: number, closed: boolean, marked: boolean}} TreeNode */

const NODE = { width: 88, height: 46, across: 94, down: 66 };

/** @param {string} tag @param {Record<string, string | number>} attributes */
function svgElement(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  return node;
}

/** @param {{title: string, nodes: TreeNode[]}} tree @param {(split: number) => void} select */
export function treeDiagram({ title, nodes }, select) {
  const centre = (/** @type {TreeNode} */ node) => (node.x + 0.5) * NODE.across;
  const width = Math.max(...nodes.map(centre)) + NODE.across / 2;
  const height = Math.max(...nodes.map((node) => node.depth)) * NODE.down + NODE.height + 6;
  const links = svgElement("svg", { width, height });
  const board = element("div", {}, links);
  Object.assign(board.style, { width: `${width}px`, height: `${height}px` });
  for (const node of nodes) {
    const above = nodes[node.parent];
    if (above) {
      const ends = {
        x1: centre(above),
        y1: above.depth * NODE.down + NODE.height,
        x2: centre(node),
        y2: node.depth * NODE.down,
      };
      links.append(svgElement("line", { ...ends, class: node.marked ? "marked" : "" }));
    }
    const kinds = [
      node.split < 0 && "leaf",
      node.marked && "marked",
      node.closed && "closed",
    ].filter(Boolean);
    const box = element(
      "button",
      {
        className: kinds.join(" "),
        title: node.text,
        disabled: node.split < 0,
        onclick: () => select(node.split),
      },
      element("span", {}, node.text),
      element("small", {}, formatCount(node.rows)),
    );
    const place = {
      left: centre(node) - NODE.width / 2,
      top: node.depth * NODE.down,
      width: NODE.width,
      height: NODE.height,
    };
    for (const [name, pixels] of Object.entries(place)) box.style.setProperty(name, `${pixels}px`);
    board.append(box);
  }
  const hint = "The left branch is “yes”. A dashed box has more below it; click it to go there.";
  return element(
    "div",
    { className: "treeexplore-tree" },
    element("b", {}, title),
    element("div", { className: "treeexplore-note" }, hint),
    element("div", { className: "treeexplore-board" }, board),
  );
}
