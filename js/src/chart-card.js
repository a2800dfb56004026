// One chart with its title and notes, its read-out, and its tools for opening and zooming.
import { clamp } from "./arrays.js";
import { paintHeatmap } from "./chart-heatmap.js";
import { paintLines } from "./chart-lines.js";
import { paintRows } from "./chart-rows.js";
import { valueRange } from "./chart-scales.js";
import { numbersTable } from "./chart-table.js";
import { button, element, pointer } from "./dom.js";

/** @import {Chart, Picture, Reading, Ruler, Size, Span, Stage} from "./chart-types.js" */

/**
 * @typedef {object} CardOptions
 * @property {Node} [heading] in place of the title
 * @property {() => void} toggle opens or closes it
 * @property {() => void} pick
 * @property {() => void} hover
 * @property {() => void} repaint
 */
/** @typedef {{size: Size, fit?: number, isOpen: boolean, canOpen: boolean, theme: Stage["theme"], shared: Span | null, hold: boolean}} Setting */

const LEAST_DRAG = 6; // pixels
const MOST_ZOOM = 1e6;
const MOST_DATE_ZOOM = 40; // as far as the ticks that Python sends reach

/** @param {string} colour @param {string} [look] */
export function swatch(colour, look = "line") {
  const node = element("i", { className: `treeexplore-swatch treeexplore-swatch-${look}` });
  node.style.color = colour;
  return node;
}

/** @param {Span} a @param {Span} b @returns {Span} */
export function union(a, b) {
  return [Math.min(a[0], b[0]), Math.max(a[1], b[1])];
}

/** @param {string} key @param {CardOptions} options */
export function chartCard(key, options) {
  const part = (/** @type {string} */ name) => ({ className: `treeexplore-chart-${name}` });
  const title = element("span", part("title"));
  const opener = Object.assign(button("", options.toggle), part("opener"));
  const reset = button("Reset", () => zoomTo(null), "Back to the first view");
  const zoomer = element(
    "span",
    part("tools"),
    element("span", { className: "treeexplore-note" }, "Drag to zoom"),
    button("+", () => zoomBy(0.5), "Zoom in"),
    button("−", () => zoomBy(2), "Zoom out"),
    reset,
  );
  const canvas = element("canvas", { role: "img" });
  const cursor = element("div", { ...part("cursor"), hidden: true });
  const readout = element("div", { ...part("readout"), hidden: true });
  const stage = element("div", part("stage"), canvas, cursor, readout);
  const notes = element("div", part("notes"));
  const table = element("div");
  const numbers = element(
    "details",
    { ...part("numbers"), ontoggle: fillTable },
    element("summary", {}, "Table of the numbers"),
    table,
  );
  const node = element(
    "figure",
    { className: "treeexplore-chart" },
    element("figcaption", {}, options.heading ?? title, zoomer, opener),
    element("div", {}, stage, notes, numbers),
  );
  node.dataset.key = key;

  /** @type {{chart: Chart, ruler?: Ruler, picture: Picture, canZoom: boolean} | null} */
  let shown = null;
  /** @type {Span | null} */
  let zoom = null;
  /** @type {Span} */
  let range = [Infinity, -Infinity];
  /** @type {{x: number, y: number} | null} */
  let pointed = null;
  /** @type {{x: number, y: number} | null} */
  let anchor = null;
  /** @type {number | undefined} */
  let lastTouched;

  /** @param {Span | null} span */
  function zoomTo(span) {
    const ruler = shown?.ruler;
    if (span && ruler) {
      const [low, high] = ruler.extent;
      const isCounted = ruler.kind === "categories" || (ruler.isWhole && ruler.unit === 1);
      const least = ruler.calendar
        ? (ruler.view[1] - ruler.view[0]) / MOST_DATE_ZOOM
        : isCounted
          ? 2
          : (high - low) / MOST_ZOOM;
      const width = Math.min(Math.max(span[1] - span[0], least), high - low);
      const start = clamp((span[0] + span[1] - width) / 2, low, high - width);
      span = [start, start + width];
    }
    zoom = span;
    options.repaint();
  }

  /** Around the place last clicked or tapped. @param {number} factor */
  function zoomBy(factor) {
    if (!shown?.ruler) return;
    const [low, high] = zoom ?? shown.ruler.view;
    const centre = clamp(lastTouched ?? (low + high) / 2, low, high);
    zoomTo([centre - (centre - low) * factor, centre + (high - centre) * factor]);
  }

  function fillTable() {
    if (numbers.open && shown?.ruler && shown.chart.type === "curves")
      table.replaceChildren(numbersTable(shown.chart, shown.ruler));
  }

  function showReading() {
    const reading = pointed && shown?.picture.read(pointed.x, pointed.y);
    cursor.hidden = readout.hidden = !reading;
    if (!reading || !pointed) return;
    const boxes = [
      reading.box,
      (anchor && shown?.picture.read(anchor.x, anchor.y)?.box) ?? reading.box,
    ];
    const [left, top] = [Math.min(...boxes.map((b) => b.x)), Math.min(...boxes.map((b) => b.y))];
    const width = Math.max(...boxes.map((b) => b.x + b.width)) - left;
    const height = Math.max(...boxes.map((b) => b.y + b.height)) - top;
    Object.assign(cursor.style, {
      left: `${left}px`,
      top: `${top}px`,
      width: `${width}px`,
      height: `${height}px`,
    });
    readout.replaceChildren(...readoutLines(reading));
    // It stays within the grid and the window, since a notebook clips what sticks out.
    const [own, room] = [
      stage.getBoundingClientRect(),
      (node.parentElement ?? node).getBoundingClientRect(),
    ];
    const [w, h] = [readout.offsetWidth, readout.offsetHeight];
    const fitsRight = own.left + pointed.x + 14 + w <= room.right;
    const fitsBelow = own.top + pointed.y + 14 + h <= Math.min(room.bottom, window.innerHeight);
    readout.style.left = `${Math.max(room.left - own.left, pointed.x + (fitsRight ? 14 : -14 - w))}px`;
    readout.style.top = `${Math.max(room.top - own.top, pointed.y + (fitsBelow ? 14 : -14 - h))}px`;
  }

  /** @param {{x: number, y: number} | null} at */
  function point(at) {
    pointed = at;
    showReading();
  }

  canvas.onpointerenter = (event) => event.buttons || options.hover();
  canvas.onpointermove = (event) => {
    // With a button held and no anchor, a brush elsewhere is passing over.
    if (anchor || !event.buttons || event.pointerType === "touch") point(pointer(canvas, event));
  };
  canvas.onpointerdown = (event) => {
    if (!shown?.canZoom || event.button) return;
    anchor = pointer(canvas, event);
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointerup = (event) => {
    const [from, to] = [anchor, pointer(canvas, event)];
    anchor = null;
    point(to);
    if (!from) return;
    const [a, b] = [from, to].map(
      ({ x, y }) => shown?.picture.read(x, y)?.at ?? (zoom ?? shown?.ruler?.view)?.[1] ?? 0,
    );
    const moved = shown?.ruler?.kind === "categories" ? to.y - from.y : to.x - from.x;
    lastTouched = (a + b) / 2;
    if (Math.abs(moved) >= LEAST_DRAG) zoomTo([Math.min(a, b), Math.max(a, b)]);
  };
  canvas.onpointercancel = () => point((anchor = null));
  // A tap's read-out stays until the next tap elsewhere.
  canvas.onpointerleave = (event) => event.pointerType === "touch" || point(null);
  canvas.ondblclick = () => zoom && zoomTo(null);
  canvas.onclick = title.onclick = () => shown?.canZoom || options.pick();

  /** Sets all that can change the card's width. @param {Chart} chart @param {Setting} setting */
  function arrange(chart, { size, isOpen, canOpen }) {
    if (title.textContent !== chart.title) {
      canvas.ariaLabel = chart.title;
      // A long name breaks after an underscore or a dot, rather than within a word.
      title.replaceChildren(
        ...chart.title.split(/(?<=[_.])(?=\D)/).flatMap((piece) => [piece, element("wbr")]),
      );
    }
    node.dataset.size = size;
    node.classList.toggle("treeexplore-chart-open", isOpen);
    zoomer.hidden = numbers.hidden = size !== "large" || chart.type !== "curves";
    if (size !== "large") zoom = null;
    reset.disabled = !zoom;
    opener.hidden = !canOpen;
    opener.title = opener.ariaLabel = isOpen ? "Close" : "Open to full width";
  }

  /** @param {Chart} chart @param {Ruler | undefined} ruler @param {Setting} setting @param {number} width */
  function paint(chart, ruler, { size, fit, theme, shared, hold }, width) {
    const on = { canvas, width, size, fit: size === "large" ? fit : undefined, theme };
    let picture;
    if (chart.type === "heatmap") picture = paintHeatmap(on, chart);
    else if (ruler) {
      if (shown?.ruler?.key !== ruler.key) zoom = null;
      const span = zoom ?? ruler.view;
      const needed = valueRange(chart, ruler, span);
      range = shared && !zoom ? shared : hold ? union(needed, range) : needed;
      picture = (ruler.kind === "categories" ? paintRows : paintLines)(
        on,
        chart,
        ruler,
        span,
        range,
      );
    } else return;
    shown = { chart, ruler, picture, canZoom: !zoomer.hidden };
    const remarks = [...(ruler?.notes ?? []), ...picture.notes, ...chart.notes].join(" · ");
    if (notes.textContent !== remarks) notes.textContent = remarks; // or the page is laid out again
    // What is drawn, for tests and for anyone who scripts the page.
    Object.assign(canvas, { chart, paintedAt: picture.paintedAt, pixelOf: picture.pixelOf });
    canvas.dataset.painted = String(Number(canvas.dataset.painted ?? 0) + 1);
    fillTable();
    if (pointed) showReading();
  }

  return { node, stage, arrange, paint, dismiss: () => pointed && point(null) };
}

/** @param {Reading} reading */
function readoutLines({ heading, values, rows }) {
  return [
    ...heading.map((text, i) =>
      element(
        "div",
        {
          className: i && text.startsWith("step") ? "treeexplore-note" : "treeexplore-chart-place",
        },
        text,
      ),
    ),
    ...values.map(({ name, value, colour }) =>
      element(
        "div",
        { className: "treeexplore-chart-value" },
        colour ? swatch(colour) : "",
        element("span", {}, name),
        element("b", {}, value),
      ),
    ),
    element("div", { className: "treeexplore-note" }, rows),
  ];
}
