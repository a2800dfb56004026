// The large curves, with their switches.
import { button, element } from "./dom.js";
import {
  chooser,
  featureOptions,
  note,
  onEntered,
  panel,
  row,
  setText,
  whenChanged,
} from "./panel.js";

const MENUS = { method: "What to show", output: "Scale", split_by: "Groups" };
const SWITCHES = {
  centered: ["Centre", "Subtract each curve's mean over all rows"],
  spread: ["Spread", "± 1 standard deviation of the rows' own curves"],
  ice: ["ICE lines", "The curves of some single rows"],
  shared_y: ["Shared y", "One scale for all features"],
};
const FOR_DEPENDENCE = ["split_by", "centered", "spread", "ice", "row"];

export default panel("focus", ({ el, setup, ask, follow, charts }) => {
  const setter = (/** @type {string} */ name) => (/** @type {any} */ value) =>
    ask("set", { name, value });
  /** @type {Record<string, {node: HTMLElement, show: (value: any) => void}>} */
  const controls = {};
  for (const [name, label] of Object.entries(MENUS))
    if (setup.menus[name]) controls[name] = chooser(setup.menus[name], label, setter(name));
  for (const [name, [text, title]] of Object.entries(SWITCHES)) {
    const box = element("input", { type: "checkbox", onchange: () => setter(name)(box.checked) });
    const node = element("label", { className: "treeexplore-switch", title }, box, text);
    controls[name] = { node, show: (value) => (box.checked = value) };
  }
  controls.row = rowPicker(setup.nRows, setter("row"), () => ask("any_row"));

  const [outputs, remarks] = [element("span", { hidden: true }), note()];
  const [method, ...others] = Object.values(controls).map(({ node }) => node);
  el.classList.add("treeexplore-focus");
  el.append(row(method, outputs, ...others), remarks);

  const grid = charts({
    size: "medium",
    height: 250,
    onhover: (key) => ask("highlight", { feature: setup.titles.indexOf(key) }),
    heading(key) {
      const old = setup.titles.indexOf(key);
      const menu = chooser(featureOptions(setup), "Feature", (chosen) => {
        menu.show(old); // the card of the new feature has a menu of its own
        ask("replace", { old, new: chosen });
      });
      menu.show(old);
      menu.node.title = key;
      return menu.node;
    },
  });

  const showSettings = whenChanged((/** @type {[any, string[]]} */ [settings, names]) => {
    for (const [name, { node, show }] of Object.entries(controls)) {
      show(settings[name]);
      node.hidden =
        (FOR_DEPENDENCE.includes(name) && settings.method !== "dependence") ||
        (name === "output" && settings.method === "observed");
    }
    const menu = chooser(
      names.map((name, i) => [name, i]),
      "Output",
      setter("label"),
    );
    menu.show(settings.label);
    outputs.replaceChildren(menu.node);
    outputs.hidden = names.length < 2;
  });
  // A feature that a click elsewhere has brought here must be seen to arrive.
  const showFeatures = whenChanged(() => {
    grid.open(null);
    el.scrollTo({ top: 0 });
  });
  /** @type {number[]} */
  let widths = [];
  /** Up to four share one line, in proportion to their needs, if they fit. */
  function arrange() {
    const fits = widths.length <= 4 && widths.reduce((a, b) => a + b + 12, 0) <= el.clientWidth;
    const columns = widths.map((width) => `minmax(0, ${width}fr)`).join(" ");
    el.style.setProperty("--columns", fits ? columns : null);
    grid.setRulers([]); // which paints again, at the new widths
  }
  new ResizeObserver(arrange).observe(el);
  const showWidths = whenChanged((/** @type {number[]} */ least) => {
    widths = least;
    arrange();
  });
  follow((content) => {
    showWidths(content.widths);
    showSettings([content.settings, content.outputs]);
    showFeatures(content.charts[0].key);
    setText(remarks, content.notes.join(" "));
  });
});

/** @param {number} nRows @param {(row: number | null) => void} choose @param {() => void} any */
function rowPicker(nRows, choose, any) {
  const box = element("input", {
    type: "number",
    min: 0,
    max: nRows - 1,
    placeholder: "none",
    ariaLabel: "What-if row",
  });
  onEntered(box, () => choose(box.value === "" ? null : box.valueAsNumber));
  const node = element(
    "span",
    {
      className: "treeexplore-switch",
      title: "What if: one row's own curves, by its position in X",
    },
    "Row",
    box,
    button("Pick", any, "A row of the slice, at random"),
  );
  return { node, show: (/** @type {number | null} */ row) => (box.value = String(row ?? "")) };
}
