// The joint dependence of two features.
import { clamp, extent, formatNumber, unpack } from "./arrays.js";
import {
  button,
  element,
  menu,
  onChange,
  painter,
  pointer,
  prepare,
  readTheme,
  reportOpen,
  save,
  tooltip,
  write,
} from "./dom.js";

const VIRIDIS = [
  [68, 1, 84],
  [59, 82, 139],
  [33, 145, 140],
  [94, 201, 98],
  [253, 231, 37],
];
const HEATMAP = { left: 110, top: 8, height: 320, mostWidth: 640 };

/** @param {number} share */
function viridis(share) {
  const place = clamp(share, 0, 1) * (VIRIDIS.length - 1);
  const stop = Math.min(Math.floor(place), VIRIDIS.length - 2);
  return `rgb(${VIRIDIS[stop].map((from, i) => from + (VIRIDIS[stop + 1][i] - from) * (place - stop))})`;
}

/** Each grid point's stretch of an axis. @param {import("./overview.js").Shape} shape */
function stretches({ x, point }) {
  return point.flatMap((p, i) =>
    p >= 0 && point[i + 1] === p ? [{ point: p, from: x[i], to: x[i + 1] }] : [],
  );
}

/** @param {import("./dom.js").Mount} mount */
export function renderHeatmap({ model, el }) {
  const titles = model.get("titles");
  const pickers = [0, 1].map(() =>
    menu(titles, () =>
      save(
        model,
        "pair",
        pickers.map((p) => p.selectedIndex),
      ),
    ),
  );
  const suggested = element("div", { className: "treeexplore-row" });
  const canvas = element("canvas");
  const stage = element("div", { className: "treeexplore-stage" }, canvas);
  const tip = tooltip(stage);
  el.classList.add("treeexplore", "treeexplore-pairs");
  el.append(
    element("div", { className: "treeexplore-row" }, pickers[0], "by", pickers[1]),
    suggested,
    stage,
  );

  /** @type {{x: number, y: number, width: number, height: number, value: number}[]} */
  let cells = [];

  function showSuggestions() {
    const { pairs = [], strengths = [], note = "" } = model.get("suggestions");
    suggested.replaceChildren(
      element("span", { className: "treeexplore-note" }, pairs.length ? note : ""),
      ...pairs.map((/** @type {number[]} */ pair, /** @type {number} */ i) =>
        button(`${titles[pair[0]]} × ${titles[pair[1]]} (${formatNumber(strengths[i], 2)})`, () =>
          save(model, "pair", pair),
        ),
      ),
    );
  }

  function draw() {
    const [picture, pair, theme] = [model.get("picture"), model.get("pair"), readTheme(el)];
    const { left, top, height } = HEATMAP;
    const width = Math.min(HEATMAP.mostWidth, el.clientWidth - left - 130);
    const context = prepare(canvas, el.clientWidth, height + 56);
    pickers.forEach((picker, i) => (picker.selectedIndex = pair[i] ?? 0));
    canvas.dataset.ready = String(Boolean(picture.axes));
    cells = [];
    if (!picture.axes)
      return write(context, picture.message ?? "", left, 60, {
        colour: theme.muted,
        size: 13,
        align: "left",
      });

    const values = unpack(picture.values);
    const [low, high] = extent(values);
    const [across, up] = picture.axes.map(stretches);
    const nUp = Math.max(...picture.axes[1].point) + 1;
    for (const a of across) {
      for (const b of up) {
        const [x, y] = [left + width * a.from, top + height * (1 - b.to)];
        cells.push({
          x,
          y,
          width: width * (a.to - a.from),
          height: height * (b.to - b.from),
          value: values[a.point * nUp + b.point],
        });
      }
    }
    for (const cell of cells.filter((one) => one.width && one.height)) {
      context.fillStyle = viridis(high > low ? (cell.value - low) / (high - low) : 0.5);
      context.fillRect(cell.x, cell.y, cell.width + 0.6, cell.height + 0.6);
    }
    const small = { colour: theme.muted, size: 10 };
    for (const [x, text] of picture.axes[0].ticks) {
      write(context, text, left + width * x, top + height + 10, {
        ...small,
        width: width / picture.axes[0].ticks.length,
      });
    }
    for (const [y, text] of picture.axes[1].ticks) {
      write(context, text, left - 6, top + height * (1 - y), {
        ...small,
        align: "right",
        width: left - 34,
      });
    }
    for (let y = 0; y < height; y++) {
      context.fillStyle = viridis(1 - y / height);
      context.fillRect(left + width + 16, top + y, 14, 1.5);
    }
    for (const share of [0, 0.5, 1]) {
      const y = top + 4 + (height - 8) * (1 - share);
      write(context, formatNumber(low + share * (high - low)), left + width + 35, y, {
        ...small,
        align: "left",
      });
    }
    const large = { colour: theme.ink, size: 12, width: height };
    write(context, titles[pair[0]], left + width / 2, top + height + 32, large);
    context.rotate(-Math.PI / 2);
    write(context, titles[pair[1]], -top - height / 2, 12, large);
    write(context, picture.title, -top - height / 2, left + width + 100, large);
  }

  canvas.onpointerleave = tip.hide;
  canvas.onpointermove = (event) => {
    const at = pointer(canvas, event);
    const cell = cells.find(
      ({ x, y, width, height }) => at.x >= x && at.x < x + width && at.y >= y && at.y < y + height,
    );
    if (cell) tip.show(at, [`${model.get("picture").title}: ${formatNumber(cell.value)}`]);
    else tip.hide();
  };

  const paint = painter(el, draw);
  const stopReporting = reportOpen({ model, el });
  onChange(model, ["picture", "pair"], paint.request);
  model.on("change:suggestions", showSuggestions);
  showSuggestions();
  return () => {
    paint.stop();
    stopReporting();
  };
}
