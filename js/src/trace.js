// The trace plot: its state, and what the pointer does to it.
import { formatCount, unpack } from "./arrays.js";
import { element, onChange, painter, pointer, prepare, readTheme, save, tooltip } from "./dom.js";
import { swatches } from "./legend.js";
import { clickableTable } from "./table.js";
import { traceToolbar } from "./trace-controls.js";
import { drawCutPoints, drawGrid, drawPath, drawTraces } from "./trace-draw.js";
import { describeCell, describeSplit } from "./trace-query.js";
import { Scene, TRACE, Viewport } from "./trace-scene.js";
import { treeDiagram } from "./tree-diagram.js";

const MOST_MARKED_PATHS = 30;

/** What is in view and what is not. @param {Viewport} view */
function traceCaption(view) {
  const { totals, models } = view.scene;
  const nTrees = models.reduce((sum, entry) => sum + entry[1], 0);
  let shown = 0;
  for (const level of view.levels) view.each(level, () => shown++);
  const part = (
    /** @type {number} */ some,
    /** @type {number} */ all,
    /** @type {string} */ what,
  ) =>
    `${some < all ? `${formatCount(some)} of ` : ""}${formatCount(all)} ${what}${all === 1 ? "" : "s"}`;
  const parts = [
    part(shown, totals.splits, "split"),
    part(view.columns.length, totals.features, "feature"),
    part(view.levels.length, totals.levels, "level"),
  ];
  return `${part(nTrees, nTrees, "tree")}: ${parts.join(", ")}.`;
}

/** @param {import("./dom.js").Mount} mount */
export function renderTrace({ model, el }) {
  el.classList.add("treeexplore", "treeexplore-trace");
  let scene = new Scene(model.get("_scene"));
  if (!scene.totals.splits)
    return el.append(
      element("p", {}, "This model has no splits: it predicts the same for every row."),
    );

  const scroll = { column: 0, level: 0, zoom: 1 };
  let view = new Viewport(scene, model.get("_order"), 800, scroll);
  let rows = { title: "", counts: /** @type {ArrayLike<number>} */ ([]) };
  /** @type {{x: number, y: number} | null} */
  let pressed = null;

  const [canvas, overlay] = [
    element("canvas"),
    element("canvas", { className: "treeexplore-overlay" }),
  ];
  const stage = element("div", { className: "treeexplore-stage" }, canvas, overlay);
  const tip = tooltip(stage);
  const slider = (/** @type {"column" | "level"} */ axis) => {
    const input = element("input", {
      type: "range",
      min: 0,
      className: `treeexplore-scroll-${axis}`,
      ariaLabel: `First ${axis}`,
    });
    input.oninput = () => scrollTo({ [axis]: input.valueAsNumber });
    return input;
  };
  const [across, down] = [slider("column"), slider("level")];
  const caption = element("span", { className: "treeexplore-note" });
  const legend = element("span", { className: "treeexplore-legend" });
  const [subgroups, tree] = [
    element("div", { hidden: true, className: "treeexplore-subgroups" }),
    element("div"),
  ];
  const toolbar = traceToolbar(model, {
    zoom: (factor) => scrollTo({ zoom: Math.max(1 / 3, Math.min(scroll.zoom * factor, 16)) }),
    savePng: () => element("a", { href: canvas.toDataURL(), download: "trace-plot.png" }).click(),
    toggleSubgroups() {
      subgroups.hidden = !subgroups.hidden;
      if (!subgroups.hidden) model.send({ ask: "subgroups" });
    },
  });
  const frame = element("div", { className: "treeexplore-frame" }, stage, down);
  el.append(
    toolbar,
    frame,
    across,
    element("div", { className: "treeexplore-row" }, caption, legend),
    subgroups,
    tree,
  );

  /** @param {Partial<typeof scroll>} change */
  function scrollTo(change) {
    Object.assign(scroll, change);
    paint.request();
  }

  function draw() {
    const [theme, order, colours] = [readTheme(el), model.get("_order"), model.get("_colours")];
    view = new Viewport(scene, order, stage.clientWidth, scroll);
    rows = { title: model.get("_rows").title, counts: unpack(model.get("_rows").counts) };
    const byRows = model.get("weight") === "rows";
    /** @type {number[]} */
    const selected = model.get("_marked");
    const ink = {
      weight: (/** @type {number} */ i) => (byRows ? rows.counts[i] : 1),
      entry: unpack(colours.entry),
      colours: colours.colours.length ? colours.colours : [theme.edge],
      opacity: model.get("opacity"),
    };

    const context = prepare(canvas, view.width, view.height);
    context.fillStyle = theme.paper;
    context.fillRect(0, 0, view.width, view.height);
    drawGrid(context, view, theme, model.get("_highlighted"));
    const isStale = byRows && model.get("_is_stale");
    context.globalAlpha = selected.length || isStale ? 0.35 : 1;
    drawTraces(context, view, ink);
    context.globalAlpha = 1;
    drawCutPoints(context, view, model.get("_highlighted"), theme.mark);
    const trees = new Set(selected.map((i) => scene.tree[i]));
    if (trees.size)
      drawTraces(context, view, {
        ...ink,
        weight: (i) => Number(trees.has(scene.tree[i])),
        entry: [],
        colours: [theme.mark],
      });
    if (selected.length <= MOST_MARKED_PATHS)
      for (const i of selected) drawPath(context, view, i, theme.ink);
    prepare(overlay, view.width, view.height);

    Object.assign(across, {
      max: order.length - view.columns.length,
      hidden: order.length <= view.columns.length,
    });
    across.valueAsNumber = view.firstColumn;
    down.valueAsNumber = view.firstLevel;
    const notes = [
      traceCaption(view),
      byRows && (isStale ? "Counting the slice's rows…" : `Edges count ${rows.title}.`),
    ];
    notes.push(
      trees.size > 0 &&
        `Selected: ${formatCount(selected.length)} in ${formatCount(trees.size)} of the trees.`,
      model.get("_notice"),
    );
    caption.textContent = notes.filter(Boolean).join(" ");
    legend.replaceChildren(
      colours.title && `${colours.title}:`,
      ...swatches(
        colours.names.map((/** @type {string} */ name, /** @type {number} */ i) => [
          name,
          colours.colours[i],
        ]),
      ),
    );
    canvas.dataset.painted = String(Number(canvas.dataset.painted ?? 0) + 1);
    Object.assign(canvas, { view }); // for tests, and for anyone who scripts the page
  }

  /** @param {{x: number, y: number}} at */
  function hover(at) {
    const [context, theme] = [prepare(overlay, view.width, view.height), readTheme(el)];
    const [split, level] = [view.nearest(at), Math.round(view.levelAt(at.y))];
    const feature = view.columns[view.columnAt(at.x)];
    overlay.style.cursor = at.y < TRACE.header ? "grab" : "crosshair";
    if (at.y < TRACE.header)
      return tip.show(at, [
        element("b", {}, scene.titles[feature] ?? ""),
        "Drag to move this column.",
      ]);
    const inCell =
      view.levels.includes(level) && Math.abs(at.y - view.y(level)) < 2 * TRACE.tick + 2;
    const besideTicks = inCell && Math.abs(at.y - view.y(level)) > TRACE.tick + 1;
    if (split >= 0 && !besideTicks) {
      drawPath(context, view, split, theme.mark);
      return tip.show(at, describeSplit(scene, split, rows));
    }
    if (!inCell) return tip.hide();
    context.strokeStyle = theme.mark;
    context.strokeRect(
      view.lefts[feature] + 1,
      view.y(level) - 2 * TRACE.tick,
      view.columnWidth - 2,
      4 * TRACE.tick,
    );
    tip.show(at, describeCell(view, feature, level));
  }

  /** @param {{x: number, y: number}} from @param {{x: number, y: number}} to */
  function drag(from, to) {
    const context = prepare(overlay, view.width, view.height);
    Object.assign(context, { fillStyle: readTheme(el).mark, globalAlpha: 0.2 });
    if (from.y >= TRACE.header) context.fillRect(from.x, from.y, to.x - from.x, to.y - from.y);
    else context.fillRect(to.x - view.columnWidth / 2, 0, view.columnWidth, view.height);
    tip.hide();
  }

  /** @param {{x: number, y: number}} from @param {{x: number, y: number}} to */
  function release(from, to) {
    prepare(overlay, view.width, view.height);
    if (from.y < TRACE.header) {
      const order = [...model.get("_order")];
      const moved = order.splice(view.firstColumn + view.columnAt(from.x), 1);
      order.splice(view.firstColumn + view.columnAt(to.x), 0, ...moved);
      return save(model, "_order", order);
    }
    const isClick = Math.hypot(to.x - from.x, to.y - from.y) < 4;
    const found = isClick ? [view.nearest(from)].filter((i) => i >= 0) : view.inBox(from, to);
    save(model, "_marked", found);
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
  overlay.onwheel = (event) => {
    if (across.hidden || Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    scrollTo({
      column: Math.max(
        0,
        Math.min(scroll.column + event.deltaX / view.columnWidth, Number(across.max)),
      ),
    });
  };

  function showTree() {
    const diagram = model.get("_diagram");
    tree.replaceChildren(
      diagram.nodes ? treeDiagram(diagram, (split) => save(model, "selected", [split])) : "",
    );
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
    subgroups.replaceChildren(
      data.rows?.length
        ? clickableTable(data, (row) => save(model, "selected", data.splits[row]))
        : message,
    );
  }

  const paint = painter(stage, draw);
  // Not while drawing: the bar takes width, and a change of width draws everything again.
  // Its range is set with it, or it would clamp a value that comes before the next paint.
  const showLevelBar = () => {
    down.hidden = scene.nLevels <= TRACE.mostLevels;
    down.max = String(Math.max(0, scene.nLevels - TRACE.mostLevels));
  };
  showLevelBar();
  model.on("change:_scene", () => {
    scene = new Scene(model.get("_scene"));
    showLevelBar();
  });
  model.on("change:_highlighted", () => {
    const column = model.get("_order").indexOf(model.get("_highlighted"));
    if (column >= 0 && !view.columns.includes(model.get("_highlighted"))) scroll.column = column;
  });
  const drawn = [
    "_scene",
    "_rows",
    "_colours",
    "_order",
    "_highlighted",
    "_notice",
    "_is_stale",
    "_marked",
    "weight",
    "opacity",
  ];
  onChange(model, drawn, paint.request);
  model.on("change:_diagram", showTree);
  model.on("change:_subgroups", showSubgroups);
  showTree();
  showSubgroups();
  return paint.stop;
}
