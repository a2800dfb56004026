// Brings the saved report to life. Its words are already in the page: see app/report/page.py.
import { revive } from "./arrays.js";
import { chartGrid } from "./chart-grid.js";
import { button, element, matches, menu } from "./dom.js";
import { slicedCharts, slicer } from "./report-slicer.js";
import { renderTrace } from "./trace.js";

/** @import {Curves, Ruler} from "./chart-types.js" */
/** @typedef {{rulers: Ruler[], charts: Curves[][]}} ChartsByOutput */

const FIRST_CURVES = 12;
const FIRST_FITS = 4;

/** Stands in for anywidget's model. @param {Record<string, any>} state */
function plainModel(state) {
  const events = new EventTarget();
  return {
    get: (/** @type {string} */ name) => state[name],
    set(/** @type {string} */ name, /** @type {any} */ value) {
      state[name] = value;
      events.dispatchEvent(new Event(`change:${name}`));
    },
    on: (/** @type {string} */ name, /** @type {() => void} */ callback) =>
      events.addEventListener(name, callback),
    save_changes() {},
    send() {},
  };
}

/** @param {string} key @param {any} value */
function reviveBytes(key, value) {
  if (typeof value?.base64 !== "string") return value;
  const text = atob(value.base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new DataView(bytes.buffer);
}

/** @param {(Node | string)[]} children */
function row(...children) {
  return element("div", { className: "treeexplore-row" }, ...children);
}

/** @param {Curves[][]} charts @param {(output: number) => void} choose */
function outputMenu(charts, choose) {
  const titles = charts.map(([chart]) => chart?.yTitle ?? "");
  return element("label", { hidden: titles.length < 2 }, "Show ", menu(titles, choose));
}

/**
 * The first few of many charts, with the means to find any other.
 * @param {Ruler[]} rulers @param {number} nFirst @param {boolean} sharesScale
 */
function gallery(rulers, nFirst, sharesScale) {
  /** @type {Curves[]} */
  let charts = [];
  let showsAll = false;
  const cards = element("div");
  const grid = chartGrid(cards);
  const search = element("input", { type: "search", placeholder: "Find a feature", oninput: draw });
  const sharedY = element("input", { type: "checkbox", checked: sharesScale, onchange: draw });
  const tally = element("span", { className: "treeexplore-note" });
  const more = button("", () => {
    showsAll = !showsAll;
    draw();
  });

  function draw() {
    const found = charts.filter((chart) => matches(chart.title, search.value));
    const shown = showsAll ? found : found.slice(0, nFirst);
    grid.show({ charts: shown, sharedY: sharedY.checked });
    tally.textContent = shown.length < charts.length ? `${shown.length} of ${charts.length}` : "";
    more.textContent = showsAll ? `Show the first ${nFirst}` : `Show all ${found.length}`;
    more.hidden = found.length <= nFirst;
  }

  search.hidden = rulers.length <= nFirst;
  grid.setRulers(rulers);
  return {
    nodes: [
      row(search, element("label", {}, sharedY, "Same scale for all")),
      cards,
      row(tally, more),
    ],
    /** @param {Curves[]} next */
    show(next) {
      charts = next;
      draw();
    },
  };
}

/** @param {HTMLElement} el @param {any} data */
function renderCurves(el, data) {
  /** @type {ChartsByOutput} */
  const { rulers, charts: everyone } = revive(data.curves);
  if (!rulers.length) return el.replaceChildren("There is no curve to show.");
  let [charts, output, feature] = [everyone, 0, 0];
  const keys = rulers.map((ruler) => ruler.key);
  const features = menu(keys, (index) => {
    feature = index;
    draw();
  });
  features.ariaLabel = "Feature of the large curve";
  const largeNode = element("div", { className: "treeexplore-large" });
  const large = chartGrid(largeNode, { size: "large", heading: () => features });
  const others = gallery(rulers, FIRST_CURVES, true);

  function draw() {
    // One key for every feature, so that the card and its menu stay.
    large.show({ charts: [{ ...charts[output][feature], key: "large" }] });
    others.show(charts[output]);
  }

  large.setRulers(rulers);
  const outputs = outputMenu(everyone, (index) => {
    output = index;
    draw();
  });
  const controls = slicer(data.columns, data.nRows, (slice) => {
    charts = slice ? slicedCharts(everyone, rulers, slice) : everyone;
    draw();
  });
  el.replaceChildren(...controls, outputs, largeNode, ...others.nodes);
}

/** @param {HTMLElement} el @param {ChartsByOutput} fit */
function renderFit(el, { rulers, charts }) {
  const cards = gallery(rulers, FIRST_FITS, false);
  el.replaceChildren(
    outputMenu(charts, (index) => cards.show(charts[index])),
    ...cards.nodes,
  );
  cards.show(charts[0]);
}

/** The styles follow Jupyter's mark of a dark theme. Paper is always light. */
function followTheme() {
  const dark = matchMedia("screen and (prefers-color-scheme: dark)");
  const mark = (isPrinting = false) => {
    document.body.dataset.jpThemeLight = String(isPrinting || !dark.matches);
    document.body.classList.toggle("treeexplore-printing", isPrinting);
  };
  mark();
  dark.onchange = () => mark(matchMedia("print").matches);
  window.onbeforeprint = () => mark(true);
  window.onafterprint = () => mark();
}

/** @param {string} json */
export function startReport(json) {
  const data = JSON.parse(json, reviveBytes);
  const [curves, fit, trace] = ["curves", "fit", "trace"].map((id) => document.getElementById(id));
  followTheme();
  if (curves) renderCurves(curves, data);
  if (fit) renderFit(fit, revive(data.fit));
  if (trace) {
    trace.replaceChildren();
    renderTrace({ model: plainModel(data.trace), el: trace });
  }
}
