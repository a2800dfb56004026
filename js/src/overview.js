// Every feature's curve on one canvas, with search and pages.
import { extent, formatNumber, unpack } from "./arrays.js";
import {
  button,
  element,
  onChange,
  painter,
  pointer,
  prepare,
  readTheme,
  save,
  write,
} from "./dom.js";

/** @typedef {{x: number[], point: number[], barX: number[], barY: number[], ticks: [number, string][]}} Shape */
/** @typedef {{features: number[], sizes: number[], values: import("./arrays.js").Packed}} CurveSet */
/** @typedef {{left: number, top: number, width: number, height: number}} Box */

const PANEL_WIDTH = 150;
const PANEL_HEIGHT = 104;
const Y_GUTTER = 44;

/** @param {CurveSet | undefined} set */
function curvesByFeature(set) {
  /** @type {Map<number, import("./arrays.js").Numbers>} */
  const curves = new Map();
  if (!set?.features) return curves;
  const values = unpack(set.values);
  let start = 0;
  set.features.forEach((feature, i) =>
    curves.set(feature, values.subarray(start, (start += set.sizes[i]))),
  );
  return curves;
}

/**
 * @param {CanvasRenderingContext2D} context @param {Box} box @param {Shape} shape
 * @param {ArrayLike<number>} values @param {[number, number]} range
 */
function strokeCurve(context, box, shape, values, [low, high]) {
  context.beginPath();
  let penDown = false;
  shape.point.forEach((point, i) => {
    const share = high > low ? (values[point] - low) / (high - low) : 0.5;
    const [x, y] = [box.left + box.width * shape.x[i], box.top + box.height * (1 - share)];
    if (point >= 0) context[penDown ? "lineTo" : "moveTo"](x, y);
    penDown = point >= 0;
  });
  context.stroke();
}

/**
 * The data's distribution and the ticks, under a box.
 * @param {CanvasRenderingContext2D} context @param {Box} box @param {Shape} shape
 * @param {import("./dom.js").Theme} theme
 */
function drawFooting(context, box, shape, theme) {
  const base = box.top + box.height + 13;
  context.beginPath();
  shape.barX.forEach((x, i) => context.lineTo(box.left + box.width * x, base - 11 * shape.barY[i]));
  context.fillStyle = theme.faint;
  context.fill();
  context.fillRect(box.left, base, box.width, 1);
  const stride = Math.ceil(shape.ticks.length / Math.max(1, Math.floor(box.width / 30)));
  const ticks = shape.ticks.filter((_, i) => (shape.ticks.length - 1 - i) % stride === 0);
  for (const [x, text] of ticks) {
    const width = box.width / ticks.length + 6;
    write(context, text, box.left + box.width * x, base + 8, {
      colour: theme.muted,
      size: 9,
      width,
    });
  }
}

/** @param {import("./dom.js").Mount} mount */
export function renderOverview({ model, el }) {
  const canvas = element("canvas");
  const search = element("input", {
    type: "search",
    placeholder: "Search features",
    oninput: () => turn(-page),
  });
  const caption = element("span", { className: "treeexplore-note" });
  const pager = element("span", { className: "treeexplore-pager" });
  const heading = element("span", { className: "treeexplore-heading" }, "All features, by effect");
  search.dataset.lmSuppressShortcuts = "true"; // or JupyterLab takes the keys that are typed here
  el.classList.add("treeexplore", "treeexplore-overview");
  el.append(
    element("div", { className: "treeexplore-row" }, heading, search, caption, pager),
    canvas,
  );

  let page = 0;
  let perRow = 1;
  let hovered = -1;
  /** @type {number[]} */
  let listed = [];
  /** @type {[number, number]} */
  let shared = [0, 1];

  /** @param {number} pages */
  function turn(pages) {
    const [size, titles, wanted] = [
      model.get("page_size"),
      model.get("titles"),
      search.value.toLowerCase(),
    ];
    const matches = model
      .get("order")
      .filter((/** @type {number} */ f) => titles[f].toLowerCase().includes(wanted));
    page = Math.max(0, Math.min(page + pages, Math.ceil(matches.length / size) - 1));
    listed = matches.slice(page * size, (page + 1) * size);
    pager.replaceChildren(matches.length ? "" : "No feature matches.");
    if (matches.length > size) {
      const range = `${page * size + 1}–${page * size + listed.length} of ${matches.length}`;
      pager.append(
        button("‹", () => turn(-1), "Previous"),
        range,
        button("›", () => turn(1), "Next"),
      );
    }
    save(model, "listed", listed);
    paint.request();
  }

  function draw() {
    const [frame, shapes, theme] = [model.get("frame"), model.get("shapes"), readTheme(el)];
    const [curves, everyone] = [
      curvesByFeature(frame.curves),
      curvesByFeature(model.get("everyone")),
    ];
    const rangeOf = (/** @type {number[]} */ features) =>
      extent(features.flatMap((f) => [...(curves.get(f) ?? []), ...(everyone.get(f) ?? [])]));
    const needed = rangeOf(listed);
    shared = frame.holdY
      ? [Math.min(needed[0], shared[0]), Math.max(needed[1], shared[1])]
      : needed;
    caption.textContent = frame.yTitle ? `y: ${frame.yTitle}` : "";
    perRow = Math.max(
      1,
      Math.min(listed.length, Math.floor((el.clientWidth - Y_GUTTER) / PANEL_WIDTH)),
    );
    const context = prepare(
      canvas,
      el.clientWidth,
      PANEL_HEIGHT * Math.ceil(listed.length / perRow),
    );
    context.lineJoin = "round";

    listed.forEach((feature, i) => {
      const inset = frame.sharedY ? 0 : 30;
      const box = {
        left: Y_GUTTER + (i % perRow) * panelWidth() + inset,
        top: Math.floor(i / perRow) * PANEL_HEIGHT + 22,
        width: panelWidth() - 18 - inset,
        height: PANEL_HEIGHT - 54,
      };
      const bold = frame.focused?.includes(feature);
      const style = {
        colour: theme.ink,
        size: 11,
        align: /** @type {const} */ ("left"),
        width: box.width,
        bold,
      };
      write(context, model.get("titles")[feature], box.left, box.top - 12, style);
      const [shape, range] = [shapes[feature], frame.sharedY ? shared : rangeOf([feature])];
      if (!shape) return;
      drawFooting(context, box, shape, theme);
      if (range[0] <= range[1] && (i % perRow === 0 || !frame.sharedY)) {
        range.forEach((y, end) =>
          write(context, formatNumber(y, 3), box.left - 5, box.top + box.height * (1 - end), {
            colour: theme.muted,
            size: 9,
            align: "right",
          }),
        );
      }
      for (const [set, strokeStyle, lineWidth] of /** @type {const} */ ([
        [everyone, theme.muted, 1],
        [curves, theme.accent, 1.8],
      ])) {
        const values = set.get(feature);
        Object.assign(context, { strokeStyle, lineWidth });
        context.setLineDash(set === curves && frame.previews?.includes(feature) ? [4, 3] : []);
        if (values) strokeCurve(context, box, shape, values, range);
      }
    });
    // What is drawn, for tests and for anyone who scripts the page.
    const drawn = listed.map((f) => [model.get("titles")[f], Array.from(curves.get(f) ?? [])]);
    Object.assign(canvas, { curves: Object.fromEntries(drawn) });
  }

  function panelWidth() {
    return Math.min(300, (el.clientWidth - Y_GUTTER) / perRow);
  }

  /** @param {MouseEvent} event */
  function featureAt(event) {
    const { x, y } = pointer(canvas, event);
    const column = Math.max(0, Math.floor((x - Y_GUTTER) / panelWidth()));
    return (column < perRow ? listed[Math.floor(y / PANEL_HEIGHT) * perRow + column] : -1) ?? -1;
  }

  canvas.onclick = (event) =>
    featureAt(event) >= 0 && model.send({ ask: "focus", feature: featureAt(event) });
  canvas.onpointermove = (event) => {
    if (featureAt(event) === hovered || event.buttons) return;
    hovered = featureAt(event);
    canvas.title = model.get("titles")[hovered] ?? "";
    if (hovered >= 0) model.send({ ask: "highlight", feature: hovered });
  };

  const paint = painter(el, draw);
  onChange(model, ["frame", "everyone", "shapes"], paint.request);
  model.on("change:order", () => turn(0));
  turn(0);
  return paint.stop;
}
