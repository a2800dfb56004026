// The heading of the histograms, with the menu that adds one.
import { element } from "./dom.js";
import { chooser, panel, row } from "./panel.js";

export default panel("slices", ({ el, setup, ask }) => {
  /** @type {[string, number][]} */
  const columns = setup.names.map((/** @type {string} */ name, /** @type {number} */ i) => [
    name,
    i,
  ]);
  columns.sort(([a], [b]) => a.localeCompare(b, undefined, { numeric: true }));
  const menu = chooser([["Add a column…", -1], ...columns], "Add a column", (key) => {
    menu.show(-1);
    ask("add", { key });
  });
  el.classList.add("treeexplore-column-picker");
  el.append(row(element("span", { className: "treeexplore-heading" }, "Slices"), menu.node));
});
