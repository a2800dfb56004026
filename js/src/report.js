// The saved report: the widgets' own views over plain objects, and a brush over precomputed sums.
import { clamp, formatCount, unpack } from "./arrays.js";
import { element, menu, painter, pointer, prepare, readTheme, write } from "./dom.js";
import { renderOverview } from "./overview.js";
import { renderStatus } from "./status.js";
import { renderTrace } from "./trace.js";

/**
 * One column's bins. `sums` is (bins, outputs, points of all the features).
 * @typedef {object} BinnedColumn
 * @property {string} name
 * @property {string[]} labels of the bins
 * @property {string[] | null} edges the text of each bin's lower edge, then of the last upper one
 * @property {number[]} rows
 * @property {number[]} weights
 * @property {import("./arrays.js").Packed} sums
 */

/** Stands in for anywidget's model. @param {Record<string, any>} state @param {(message: any) => void} [send] */
function plainModel(state, send = () => {}) {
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
    send,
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

/** @param {BinnedColumn} column @param {number[]} bins ascending */
function describeBins({ name, labels, edges }, bins) {
  const [first, last] = [bins[0], bins[bins.length - 1]];
  if (!edges || first === edges.length - 1)
    return `${name} ${bins.length > 1 ? "in" : "is"} ${bins.map((bin) => labels[bin]).join(", ")}`;
  const [low, high] = [edges[first], edges[Math.min(last + 1, edges.length - 1)]];
  const range =
    low && high
      ? `${low} ≤ ${name} < ${high}`
      : low
        ? `${name} ≥ ${low}`
        : high
          ? `${name} < ${high}`
          : `${name} is present`;
  return last === edges.length - 1 ? `${range} or missing` : range;
}

/** @param {HTMLCanvasElement} canvas @param {BinnedColumn} column @param {number[]} chosen */
function drawBins(canvas, column, chosen) {
  const theme = readTheme(canvas);
  const context = prepare(canvas, canvas.clientWidth, 120);
  const width = canvas.clientWidth / column.rows.length;
  const stride = column.edges ? Math.ceil(56 / width) : 1;
  column.rows.forEach((count, bin) => {
    const height = Math.max(1, (96 * count) / Math.max(...column.rows));
    context.fillStyle = !chosen.length || chosen.includes(bin) ? theme.accent : theme.faint;
    context.fillRect(bin * width + 1, 100 - height, width - 2, height);
    const isRange = column.edges && bin < column.edges.length - 1;
    const [text, x] = isRange
      ? [column.edges?.[bin] ?? "", bin * width]
      : [column.labels[bin], (bin + 0.5) * width];
    if (!isRange || (bin - 1) % stride === 0)
      write(context, text, x, 111, { colour: theme.muted, width: width * stride });
  });
}

/** @param {HTMLElement} root @param {string} json */
export function startReport(root, json) {
  const data = JSON.parse(json, reviveBytes);
  const everyone = unpack(data.everyone);
  const nPoints = everyone.length / data.outputs.length;
  /** @type {BinnedColumn} */
  let column = data.columns[0];
  /** @type {number[]} */
  let chosen = [];
  let output = 0;

  const status = plainModel({ state: {} }, ({ ask }) => ask !== "shown" && choose([]));
  const trace = data.trace && plainModel(data.trace);
  const overview = plainModel({ ...data.overview, frame: {}, everyone: {} }, ({ feature }) =>
    trace?.set("_highlighted", feature),
  );
  const canvas = element("canvas", { className: "treeexplore-brush" });
  const paint = painter(canvas, () => column && drawBins(canvas, column, chosen));
  const sharedY = element("input", {
    type: "checkbox",
    checked: true,
    onchange: () => choose(chosen),
  });

  /** @param {ArrayLike<number>} values */
  function curveSet(values) {
    const bytes = new DataView(Float64Array.from(values).buffer);
    return { features: data.features, sizes: data.sizes, values: { dtype: "f8", bytes } };
  }

  /** @param {number[]} bins */
  function choose(bins) {
    chosen = bins;
    const total = (/** @type {number[]} */ amounts) =>
      bins.reduce((sum, bin) => sum + amounts[bin], 0);
    const all = everyone.subarray(output * nPoints, (output + 1) * nPoints);
    const means = new Float64Array(nPoints);
    if (bins.length) {
      const [sums, weight] = [unpack(column.sums), total(column.weights)];
      for (const bin of bins)
        means.forEach(
          (_, i) => (means[i] += sums[bin * everyone.length + output * nPoints + i] / weight),
        );
    }
    overview.set("everyone", bins.length ? curveSet(all) : {});
    overview.set("frame", {
      curves: curveSet(bins.length ? means : all),
      yTitle: data.yTitles[output],
      sharedY: sharedY.checked,
    });
    const text = `${formatCount(bins.length ? total(column.rows) : data.nRows)} of ${formatCount(data.nRows)} rows`;
    status.set("state", {
      text,
      chips: bins.length ? [describeBins(column, bins)] : [],
      note: "",
      progress: 0,
    });
    paint.request();
  }

  let anchor = -1;
  const binAt = (/** @type {MouseEvent} */ event) =>
    clamp(
      Math.floor((pointer(canvas, event).x / canvas.clientWidth) * column.rows.length),
      0,
      column.rows.length - 1,
    );
  canvas.onpointerdown = (event) => {
    anchor = binAt(event);
    canvas.setPointerCapture(event.pointerId);
    const others = chosen.filter((bin) => bin !== anchor);
    if (column.edges) choose(chosen.length === 1 && !others.length ? [] : [anchor]);
    else choose(others.length < chosen.length ? others : [...chosen, anchor].sort((a, b) => a - b));
  };
  canvas.onpointermove = (event) => {
    canvas.title = column.labels[binAt(event)];
    if (anchor < 0 || (binAt(event) === anchor && (!column.edges || chosen.length < 2))) return;
    choose(
      column.rows.map((_, bin) => bin).filter((bin) => (bin - anchor) * (bin - binAt(event)) <= 0),
    );
  };
  canvas.onpointerup = () => (anchor = -1);

  const columns = menu(
    data.columns.map((/** @type {BinnedColumn} */ one) => one.name),
    (i) => {
      column = data.columns[i];
      choose([]);
    },
  );
  const outputs = menu(data.outputs, (i) => {
    output = i;
    choose(chosen);
  });
  columns.ariaLabel = "Column to slice by";
  outputs.hidden = data.outputs.length < 2;
  const [statusNode, overviewNode, traceNode] = [element("div"), element("div"), element("div")];
  const heading = element("span", { className: "treeexplore-heading" }, "Slice the rows by");
  const controls = element(
    "div",
    { className: "treeexplore-row" },
    heading,
    columns,
    outputs,
    element("label", {}, sharedY, "Shared y-axis"),
  );
  root.append(
    element("h1", {}, data.title),
    element("p", { className: "treeexplore-note" }, data.note),
    statusNode,
    controls,
  );
  root.append(
    column ? canvas : "",
    overviewNode,
    trace ? element("h2", {}, "Trace plot") : "",
    traceNode,
  );
  renderStatus({ model: status, el: statusNode });
  renderOverview({ model: overview, el: overviewNode });
  if (trace) renderTrace({ model: trace, el: traceNode });
  choose([]);
}
