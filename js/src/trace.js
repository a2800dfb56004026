// The trace plot: its state, and what the pointer does to it.
import { clamp, unpack } from "./arrays.js";
import { connected } from "./connection.js";
import { element, onChange, painter, pointer, prepare, readTheme, save, tooltip } from "./dom.js";
import { swatches } from "./legend.js";
import { clickableTable } from "./table.js";
import { traceToolbar } from "./trace-controls.js";
import { drawLayer, withFooter } from "./trace-draw.js";
import { drawGrid } from "./trace-grid.js";
import { dominantLists, selectionLists } from "./trace-lists.js";
import { layers } from "./trace-marks.js";
import { targetAt } from "./trace-query.js";
import { Scene } from "./trace-scene.js";
import { Viewport } from "./trace-view.js";
import { traceCaption } from "./trace-words.js";
import { treeDiagram } from "./tree-diagram.js";

/** @typedef {import("./trace-view.js").Point} Point */

// prettier-ignore
const DRAWN = [
  "_scene", "_rows", "_colours", "_order", "_first_column", "n_columns", "_highlighted", "_notice",
  "_is_stale", "_marked", "weight", "edges", "opacity",
];

/** @param {import("./dom.js").Mount} mount */
export function renderTrace({ model, el }) {
  el.classList.add("treeexplore", "treeexplore-trace");
  if (!model.get("_scene").mostLevels)
    return el.append(
      element("p", {}, "This model has no splits: it predicts the same for every row."),
    );

  let scene = new Scene(model.get("_scene"));
  let view = new Viewport(scene, model.get("_order"), 800, 0, null);
  /** @type {import("./trace-query.js").Rows} */
  let rows;
  /** @type {import("./trace-marks.js").Bundle[][] | null} */
  let bundles = null;
  /** @type {[string, string][]} */
  let legendEntries = [];
  /** @type {Point | null} */
  let pressed = null;

  const canvas = element("canvas");
  const overlay = element("canvas", { className: "treeexplore-overlay" });
  const stage = element("div", { className: "treeexplore-stage" }, canvas, overlay);
  const tip = tooltip(stage);
  const across = element("input", {
    type: "range",
    min: 0,
    className: "treeexplore-columns",
    ariaLabel: "First column",
    oninput: () => save(model, "_first_column", across.valueAsNumber),
  });
  const lists = element("div", { className: "treeexplore-lists" });
  const caption = element("div", { className: "treeexplore-note" });
  const legend = element("div", { className: "treeexplore-legend" });
  const subgroups = element("div", { hidden: true, className: "treeexplore-subgroups" });
  const tree = element("div");
  const toolbar = traceToolbar(model, {
    zoom(factor) {
      const [n, all] = [view.columns.length, model.get("_order").length];
      const wanted = clamp(factor < 1 ? Math.ceil(n / factor) : Math.floor(n / factor), 1, all);
      save(model, "n_columns", !factor && model.get("n_columns") >= all ? null : wanted);
    },
    savePng() {
      const text = caption.textContent ?? "";
      const href = withFooter(canvas, view, legendEntries, text, readTheme(el)).toDataURL();
      element("a", { href, download: "trace-plot.png" }).click();
    },
    toggleSubgroups() {
      subgroups.hidden = !subgroups.hidden;
      if (!subgroups.hidden) model.send({ ask: "subgroups" });
    },
  });
  el.append(toolbar, subgroups, lists, legend, stage, across, caption, tree);

  const actions = {
    /** @param {number[]} splits @param {number[]} features */
    select(splits, features = []) {
      actions.show(features);
      save(model, "_marked", { splits, sides: [] });
    },
    /** The features take the places of the last columns in view. @param {number[]} features */
    show(features) {
      const wanted = [...new Set(features)].slice(0, view.columns.length);
      const absent = wanted.filter((feature) => !view.columns.includes(feature));
      if (!absent.length) return;
      const spare = view.columns.filter((f) => !wanted.includes(f)).slice(-absent.length);
      const shown = [...view.columns.filter((f) => !spare.includes(f)), ...absent];
      model.set("_first_column", 0);
      save(model, "_order", [...new Set([...shown, ...model.get("_order")])]);
    },
  };

  function draw() {
    const [theme, order, colours] = [readTheme(el), model.get("_order"), model.get("_colours")];
    const [first, marked] = [model.get("_first_column"), model.get("_marked")];
    view = new Viewport(scene, order, stage.clientWidth, first, model.get("n_columns"));
    if (model.get("_width") !== view.width) save(model, "_width", view.width);
    rows = {
      title: model.get("_rows").title,
      counts: unpack(model.get("_rows").counts),
      isStale: model.get("_is_stale"),
      isLinked: model.get("_choices").linked,
    };
    const byRows = model.get("weight") === "rows" && rows.counts.length > 0;
    const byGain = model.get("weight") === "gain";
    const all = {
      weight: byRows ? rows.counts : byGain ? scene.gain : new Float32Array(scene.size).fill(1),
      palette: colours.colours.length ? colours.colours : [theme.edge],
      entry: unpack(colours.entry),
      alpha: byRows && rows.isStale ? 0.35 : 1,
      isLabelled: true,
    };
    const isBundled = model.get("edges") === "bundled";

    const context = prepare(canvas, view.width, view.height);
    context.fillStyle = theme.paper;
    context.fillRect(0, 0, view.width, view.height);
    drawGrid(context, view, theme, model.get("_highlighted"));
    const look = { isBundled, opacity: model.get("opacity"), theme };
    const drawn = layers(scene, all, marked, theme).map((one) =>
      drawLayer(context, view, one, look),
    );
    // The pointer finds the selection's bundles first, and then those of all the trees.
    bundles = isBundled ? drawn[0].map((own, i) => own.concat(drawn[2]?.[i] ?? [])) : null;
    prepare(overlay, view.width, view.height);

    const nHidden = order.length - view.columns.length;
    Object.assign(across, { max: nHidden, hidden: !nHidden, valueAsNumber: view.firstColumn });
    const weightTitle = byRows ? rows.title : byGain ? "gain" : "the number of splits";
    caption.textContent = [
      traceCaption(view, isBundled, weightTitle, all.weight, marked),
      byRows && rows.isStale && "Counting the slice's rows…",
      model.get("_notice"),
    ]
      .filter(Boolean)
      .join(" ");
    /** @type {[string, string][]} */
    const named = colours.names.map((/** @type {string} */ name, /** @type {number} */ i) => [
      name,
      colours.colours[i],
    ]);
    legend.replaceChildren(colours.title && `${colours.title}:`, ...swatches(named));
    legendEntries = colours.title ? [[`${colours.title}:`, ""], ...named] : [];
    if (marked.splits.length)
      legendEntries.push(["selected, with what leads to it and follows it", theme.ink]);
    canvas.dataset.painted = String(Number(canvas.dataset.painted ?? 0) + 1);
    Object.assign(canvas, { view, bundles }); // for tests, and for anyone who scripts the page
  }

  /** @param {Point} at */
  function hover(at) {
    const context = prepare(overlay, view.width, view.height);
    const target = targetAt(view, at, rows, bundles);
    overlay.style.cursor = at.y < view.header ? "grab" : "crosshair";
    if (!target) return tip.hide();
    Object.assign(context, { strokeStyle: readTheme(el).ink, lineWidth: 2, lineCap: "round" });
    target.outline(context);
    tip.show(at, target.lines);
  }

  /** @param {Point} from @param {Point} to */
  function drag(from, to) {
    const context = prepare(overlay, view.width, view.height);
    Object.assign(context, { fillStyle: readTheme(el).ink, globalAlpha: 0.15 });
    if (from.y >= view.header) context.fillRect(from.x, from.y, to.x - from.x, to.y - from.y);
    else context.fillRect(to.x - view.columnWidth / 2, 0, view.columnWidth, view.height);
    tip.hide();
  }

  /** @param {Point} from @param {Point} to */
  function release(from, to) {
    prepare(overlay, view.width, view.height);
    if (Math.hypot(to.x - from.x, to.y - from.y) < 4)
      return actions.select(targetAt(view, from, rows, bundles)?.splits ?? []);
    if (from.y >= view.header) return actions.select(view.inBox(from, to));
    if (view.columnAt(from.x) === view.columns.length) return;
    const order = [...model.get("_order")];
    const moved = order.splice(view.firstColumn + view.columnAt(from.x), 1);
    order.splice(view.firstColumn + view.columnAt(to.x), 0, ...moved);
    save(model, "_order", order);
  }

  overlay.onpointerdown = (event) => {
    if (event.button) return;
    pressed = pointer(overlay, event);
    overlay.setPointerCapture(event.pointerId);
  };
  overlay.onpointermove = (event) =>
    pressed ? drag(pressed, pointer(overlay, event)) : hover(pointer(overlay, event));
  overlay.onpointerup = (event) => {
    if (pressed) release(pressed, pointer(overlay, event));
    pressed = null;
  };
  overlay.onpointerleave = () => {
    tip.hide();
    prepare(overlay, view.width, view.height);
  };
  let wheeled = 0; // pixels that have not yet made a whole column
  overlay.onwheel = (event) => {
    if (across.hidden || Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    const steps = Math.trunc((wheeled += event.deltaX) / view.columnWidth);
    wheeled -= steps * view.columnWidth;
    save(model, "_first_column", clamp(view.firstColumn + steps, 0, Number(across.max)));
  };

  function showLists() {
    const marked = model.get("_marked");
    lists.replaceChildren(
      ...(marked.splits.length
        ? selectionLists(scene, marked, actions)
        : dominantLists(scene, actions)),
    );
  }

  function showTree() {
    const diagram = model.get("_diagram");
    const open = (/** @type {number} */ split) => model.send({ ask: "split", split });
    tree.replaceChildren(diagram.nodes ? treeDiagram(diagram, model.get("_rows").title, open) : "");
    const target = [...tree.querySelectorAll("button.marked")].at(-1);
    if (target instanceof HTMLElement) {
      const board = target.closest(".treeexplore-board");
      board?.scrollTo(
        target.offsetLeft - board.clientWidth / 2,
        target.offsetTop - board.clientHeight / 2,
      );
    }
  }

  function showSubgroups() {
    const data = model.get("_subgroups");
    const message = data.rows ? "No subgroup recurs across the trees." : "Searching…";
    const scrolled = subgroups.firstElementChild?.scrollTop ?? 0;
    subgroups.replaceChildren(
      data.rows?.length
        ? clickableTable(data, (row) => model.send({ ask: "subgroup", row }))
        : message,
    );
    subgroups.firstElementChild?.scrollTo(0, scrolled);
  }

  const paint = painter(stage, draw);
  model.on("change:_scene", () => (scene = new Scene(model.get("_scene"))));
  // Later, since the two can arrive in one message, and a selection is of one scene.
  onChange(model, ["_scene", "_marked"], () => queueMicrotask(showLists));
  model.on("change:_highlighted", () => {
    const column = model.get("_order").indexOf(model.get("_highlighted"));
    if (column >= 0 && !view.columns.includes(model.get("_highlighted")))
      save(model, "_first_column", column);
  });
  onChange(model, DRAWN, paint.request);
  model.on("change:_diagram", showTree);
  model.on("change:_subgroups", showSubgroups);
  showLists();
  showTree();
  showSubgroups();
  // A page is printed before the next frame would come.
  const printing = new AbortController();
  for (const name of ["beforeprint", "afterprint"])
    addEventListener(name, () => stage.clientWidth && draw(), { signal: printing.signal });
  return () => {
    printing.abort();
    paint.stop();
  };
}

export default connected(renderTrace);
