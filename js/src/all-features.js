// Every feature's curve, small, with search and pages.
import { clamp } from "./arrays.js";
import { button, element, matches } from "./dom.js";
import { panel, row } from "./panel.js";

export default panel("overview", ({ el, setup, ask, charts }) => {
  /** @type {{titles: string[], order: number[], pageSize: number}} */
  const { titles, order, pageSize } = setup;
  const search = element("input", {
    type: "search",
    placeholder: "Search features",
    oninput: () => turn(-page),
  });
  const hint = "Largest effect first. Click a curve to enlarge it.";
  const pager = element("span", { className: "treeexplore-pager" });
  el.classList.add("treeexplore-overview");
  el.append(row(search, element("span", { className: "treeexplore-note" }, hint), pager));

  let page = 0;
  /** @param {number} pages */
  function turn(pages) {
    const found = order.filter((feature) => matches(titles[feature], search.value));
    page = clamp(page + pages, 0, Math.ceil(found.length / pageSize) - 1);
    const features = found.slice(page * pageSize, (page + 1) * pageSize);
    pager.replaceChildren(found.length ? "" : "No feature matches.");
    if (found.length > pageSize) {
      pager.append(
        button("‹", () => turn(-1), "Previous"),
        `${page * pageSize + 1}–${page * pageSize + features.length} of ${found.length}`,
        button("›", () => turn(1), "Next"),
      );
    }
    ask("list", { features });
  }

  const about = (/** @type {string} */ what) => (/** @type {string} */ key) =>
    ask(what, { feature: titles.indexOf(key) });
  charts({ size: "small", height: 250, onpick: about("focus"), onhover: about("highlight") });
  turn(0);
});
