// What the dashboard's panels share. Their content arrives on one model, the screen, so that a
// brush move is one message however many panels it changes.
import { revive } from "./arrays.js";
import { chartGrid } from "./chart-grid.js";
import { connected, otherModel } from "./connection.js";
import { element, save } from "./dom.js";

/**
 * @typedef {object} Panel
 * @property {HTMLElement} el
 * @property {any} setup what never changes
 * @property {(ask: string, details?: object) => void} ask calls the Python panel's `on_<ask>`
 * @property {(show: (content: any) => void) => void} follow calls back now, and on each change
 * @property {(options: import("./chart-grid.js").GridOptions) => ReturnType<typeof chartGrid>} charts
 *   draws the content's
 * @property {(id: string) => Promise<any>} model another widget's
 */

/** Every card follows the same trait, which is unpacked once. */
const revived = new WeakMap();

/** @param {any} packed */
function contentOf(packed) {
  if (packed?.tree && !revived.has(packed))
    revived.set(packed, revive({ ...packed, tree: JSON.parse(packed.tree) }));
  return revived.get(packed);
}

/**
 * A panel's default export.
 * @param {string} name of its trait on the screen @param {(panel: Panel) => any} render
 */
export function panel(name, render) {
  return connected(async ({ model, el }) => {
    const screen = await otherModel(model, model.get("_screen"));
    /** @type {(() => void)[]} */
    const stops = [];
    /** @param {string} trait @param {(content: any) => void} show */
    const follow = (trait, show) => {
      const update = () => {
        const content = contentOf(screen.get(trait));
        if (content) show(content);
      };
      screen.on(`change:${trait}`, update);
      stops.push(() => screen.off(`change:${trait}`, update));
      update();
    };
    el.classList.add("treeexplore");
    el.dataset.lmSuppressShortcuts = "true"; // or JupyterLab takes the keys that are typed here
    await render({
      el,
      setup: model.get("_setup"),
      ask: (ask, details) => model.send({ ask, ...details }),
      follow: (show) => follow(name, show),
      charts(options) {
        const area = element("div", { className: "treeexplore-chart-area" });
        el.append(area);
        const grid = chartGrid(area, options);
        follow(`${name}_rulers`, grid.setRulers);
        follow(name, grid.show);
        stops.push(grid.stop);
        return grid;
      },
      model: (id) => otherModel(model, id),
    });
    const laidOut = new ResizeObserver(() => save(model, "_is_open", el.clientWidth > 0));
    laidOut.observe(el);
    return () => [...stops, () => laidOut.disconnect()].forEach((stop) => stop());
  });
}

/**
 * A menu of values with their texts.
 * @param {[string, any][]} options @param {string} label @param {(value: any) => void} choose
 */
export function chooser(options, label, choose) {
  const node = element(
    "select",
    { ariaLabel: label, onchange: () => choose(options[node.selectedIndex][1]) },
    ...options.map(([text]) => element("option", {}, text)),
  );
  const show = (/** @type {any} */ value) => {
    node.selectedIndex = options.findIndex((option) => option[1] === value);
  };
  return { node, show };
}

/**
 * On Enter and on leaving the box. JupyterLab can keep Enter from causing a change by itself.
 * @param {HTMLInputElement} box @param {() => void} send
 */
export function onEntered(box, send) {
  box.onchange = send;
  box.onkeydown = (event) => {
    if (event.key === "Enter") send();
  };
}

/** The features, most important first. @param {{titles: string[], order: number[]}} setup */
export function featureOptions({ titles, order }) {
  return order.map((feature) => /** @type {[string, number]} */ ([titles[feature], feature]));
}

/** @param {(Node | string)[]} children */
export function row(...children) {
  return element("div", { className: "treeexplore-row" }, ...children);
}

export function note() {
  return element("div", { className: "treeexplore-note" });
}

/** Leaves the page alone if nothing changes. @param {HTMLElement} node @param {string} text */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Calls `rebuild` only when its argument has changed, since rebuilding swallows a click.
 * @template Value @param {(value: Value) => void} rebuild @returns {(value: Value) => void}
 */
export function whenChanged(rebuild) {
  let shown = "";
  return (value) => {
    if (shown !== (shown = JSON.stringify(value))) rebuild(value);
  };
}
