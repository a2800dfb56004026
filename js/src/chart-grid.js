// Any number of charts as a grid of cards, with one legend. The dashboard and the report use it.
import { formatCount } from "./arrays.js";
import { chartCard, swatch, union } from "./chart-card.js";
import { colourOf, rowsOf, valueRange } from "./chart-scales.js";
import { element, painter, readTheme } from "./dom.js";

/** @import {Chart, Curves, Ruler, Size, Span, Stage} from "./chart-types.js" */

/**
 * @typedef {object} Frame
 * @property {Chart[]} charts
 * @property {boolean} [sharedY]
 * @property {boolean} [holdY] lets the range only grow, as during a brush
 * @property {string[]} [marked] the keys of cards to set in bold
 */
/**
 * @typedef {object} GridOptions
 * @property {Size} [size]
 * @property {number} [height] for a large or opened chart
 * @property {boolean} [legend]
 * @property {(key: string) => void} [onpick] in place of opening the card
 * @property {(key: string) => void} [onhover]
 * @property {(key: string) => Node} [heading]
 */

const ON_PAPER = { ink: "#111111", muted: "#555b63", faint: "#d0d4d9", paper: "#ffffff" };

/** @param {HTMLElement} el @param {GridOptions} [options] */
export function chartGrid(
  el,
  { size = "medium", height, legend = true, onpick, onhover, heading } = {},
) {
  const cardsNode = element("div", { className: "treeexplore-charts" });
  const legendNode = element("div", { className: "treeexplore-chart-legend", hidden: !legend });
  cardsNode.dataset.size = size;
  el.append(legendNode, cardsNode);

  /** @type {Map<string, Ruler>} */
  const rulers = new Map();
  /** @type {Map<string, ReturnType<typeof chartCard>>} */
  const cards = new Map();
  /** @type {Frame} */
  let frame = { charts: [] };
  /** @type {Span} */
  let shared = [Infinity, -Infinity];
  /** @type {string | null} */
  let opened = null;
  let mustReveal = false;
  let isPrinting = false;

  /** @param {string | null} key */
  function open(key) {
    [opened, mustReveal] = [key, key !== null];
    paint.request();
  }

  /** @param {string} key */
  function cardOf(key) {
    const card =
      cards.get(key) ??
      chartCard(key, {
        heading: heading?.(key),
        toggle: () => open(opened === key ? null : key),
        pick: () => (onpick ? onpick(key) : size !== "large" && open(key)),
        hover: () => onhover?.(key),
        repaint: paint.request,
      });
    cards.set(key, card);
    return card;
  }

  /** @returns {Stage["theme"]} */
  function currentTheme() {
    if (isPrinting) return { ...readTheme(el), ...ON_PAPER, isDark: false };
    const [red = 0] = getComputedStyle(cardsNode).color.match(/[\d.]+/g) ?? [];
    return { ...readTheme(el), isDark: Number(red) > 140 }; // light text means a dark page
  }

  function draw() {
    const { charts, sharedY, holdY = false, marked } = frame;
    const theme = currentTheme();
    const keys = new Set(charts.map((chart) => chart.key));
    for (const [key, card] of cards) {
      if (keys.has(key)) continue;
      card.node.remove();
      cards.delete(key);
    }
    const curves = charts.flatMap((chart) => {
      const ruler = chart.type === "curves" && rulers.get(chart.ruler);
      return ruler && chart.type === "curves" ? [{ chart, ruler }] : [];
    });
    const ranges = curves.map(({ chart, ruler }) => valueRange(chart, ruler, ruler.view));
    shared = ranges.reduce(union, holdY ? shared : [Infinity, -Infinity]);
    const settings = charts.map((chart, i) => {
      const isOpen = chart.key === opened && size !== "large";
      const setting = {
        size: isOpen ? "large" : size,
        fit: height,
        isOpen,
        canOpen: size !== "large",
        theme,
        shared: sharedY && !isOpen ? shared : null,
        hold: holdY,
      };
      const card = cardOf(chart.key);
      if (cardsNode.children[i] !== card.node)
        cardsNode.insertBefore(card.node, cardsNode.children[i] ?? null);
      card.node.classList.toggle("treeexplore-chart-marked", Boolean(marked?.includes(chart.key)));
      card.arrange(chart, setting);
      return setting;
    });
    // Measured together, so that the page is laid out once.
    const widths = charts.map((chart) => cardOf(chart.key).stage.clientWidth);
    charts.forEach((chart, i) => {
      const ruler = chart.type === "curves" ? rulers.get(chart.ruler) : undefined;
      if (widths[i]) cardOf(chart.key).paint(chart, ruler, settings[i], widths[i]);
    });
    if (legend) legendNode.replaceChildren(...legendEntries(curves, theme, size));
    if (mustReveal) cards.get(opened ?? "")?.node.scrollIntoView({ block: "nearest" });
    mustReveal = false;
  }

  const paint = painter(cardsNode, draw);
  const listening = new AbortController();
  const { signal } = listening;
  for (const name of ["beforeprint", "afterprint"]) {
    const redraw = () => {
      isPrinting = name === "beforeprint";
      draw();
    };
    window.addEventListener(name, redraw, { signal });
  }
  document.addEventListener("pointerdown", () => cards.forEach((card) => card.dismiss()), {
    signal,
    capture: true,
  });

  return {
    /** @param {Ruler[]} [more] */
    setRulers(more = []) {
      for (const ruler of more) rulers.set(ruler.key, ruler);
      paint.request();
    },
    /** @param {Frame} [next] */
    show(next = { charts: [] }) {
      frame = next;
      paint.request();
    },
    open,
    stop() {
      paint.stop();
      listening.abort();
    },
  };
}

/** @param {{chart: Curves, ruler: Ruler}[]} curves @param {Stage["theme"]} theme @param {Size} size */
function legendEntries(curves, theme, size) {
  /** @type {Map<string, HTMLElement>[]} */
  const [lines, extras] = [new Map(), new Map()];
  /** @param {Map<string, HTMLElement>} entries @param {string} text @param {string} colour @param {string} look */
  const add = (entries, text, colour, look) => {
    if (text && !entries.has(text + colour))
      entries.set(text + colour, element("span", {}, swatch(colour, look), text));
  };
  for (const { chart, ruler } of curves) {
    for (const line of chart.lines) {
      const colour = colourOf(line, ruler, theme);
      const rows =
        typeof line.rows === "number"
          ? `${formatCount(line.rows)} row${line.rows === 1 ? "" : "s"}`
          : "";
      add(lines, line.name && rows ? `${line.name} (${rows})` : line.name || rows, colour, "line");
      if (line.dashed) add(extras, "dashed or hollow: an estimate", theme.muted, "dashed");
      if (line.band) add(extras, line.bandName ?? "", colour, "band");
      if (line.ice) add(extras, `${line.ice.length} single rows`, theme.muted, "thin");
      if (line.marker) add(extras, line.marker.text, theme.muted, "ring");
      const bars = rowsOf(line, chart, ruler)?.subarray(
        ...(ruler.kind === "categories" ? [0, -1] : [1, -2]),
      );
      if (bars?.includes(0)) add(extras, "faded: no rows there", theme.muted, "faded");
    }
    if (!(chart.bars ?? ruler.bars).some(Boolean)) continue;
    const whose = chart.bars ? "the slice's" : "all";
    add(
      extras,
      chart.barsName === "rows" ? `where ${whose} rows lie` : `${chart.barsName} of ${whose} rows`,
      theme.muted,
      "bars",
    );
  }
  const yTitles = new Set(
    size === "large" ? [] : curves.map(({ chart }) => chart.yTitle).filter(Boolean),
  );
  const scaleName = [...yTitles].map((text) =>
    element("span", { className: "treeexplore-chart-scale" }, text),
  );
  return [...scaleName, ...lines.values(), ...extras.values()];
}
