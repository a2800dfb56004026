// A column of labels as rows to click, each with its whole name and its count.
import { formatCount } from "./arrays.js";
import { cardTitle, followCard } from "./card.js";
import { element, matches } from "./dom.js";
import { note, panel, setText } from "./panel.js";

const MOST_ROWS = 200; // in the page at a time; the search reaches the others
const FEW_LABELS = 12;

export default panel("slices", (card) => {
  const { el, setup, ask } = card;
  /** @type {{key: number, bars: number[], labels: string[], totals: number[], nLabels: number}} */
  const { key, bars, labels, totals, nLabels } = setup;
  const search = element("input", {
    type: "search",
    placeholder: `Search ${formatCount(nLabels)} values`,
    hidden: nLabels <= FEW_LABELS,
    oninput: list,
  });
  const [rowsNode, remarks] = [element("div", { className: "treeexplore-labels" }), note()];
  el.classList.add("treeexplore-label-card");
  el.append(cardTitle(card), search, rowsNode, remarks);

  const tallest = Math.max(...totals);
  const width = (/** @type {number} */ count) =>
    count ? `max(1px, ${(100 * count) / tallest}%)` : "0%";
  /** @type {{counts: ArrayLike<number>, chosen: number[]}} */
  let content = { counts: totals, chosen: [] };
  /** @type {{place: number, node: HTMLElement, count: HTMLElement}[]} */
  let rows = [];

  function list() {
    const found = [...labels.keys()].filter((place) => matches(labels[place], search.value));
    rows = found.slice(0, MOST_ROWS).map((place) => {
      const count = element("span", { className: "number" });
      const onclick = () => ask("toggle", { key, bar: bars[place] });
      const name = element("span", {}, labels[place]);
      const node = element("button", { type: "button", onclick }, name, count);
      node.style.setProperty("--all", width(totals[place]));
      return { place, node, count };
    });
    rowsNode.replaceChildren(...rows.map(({ node }) => node));
    const texts = [
      !found.length && "No value matches.",
      found.length > MOST_ROWS && `${MOST_ROWS} listed; search for the others.`,
      nLabels > labels.length && `The rarest ${formatCount(nLabels - labels.length)} are left out.`,
    ];
    setText(remarks, texts.filter(Boolean).join(" "));
    fill();
  }

  function fill() {
    rowsNode.classList.toggle("treeexplore-has-choice", content.chosen.length > 0);
    for (const { place, node, count } of rows) {
      node.style.setProperty("--passing", width(content.counts[place]));
      node.ariaPressed = String(content.chosen.includes(bars[place]));
      setText(count, formatCount(content.counts[place]));
    }
  }

  list();
  followCard(card, (next) => {
    content = next;
    fill();
  });
});
