// Building blocks for every view. Strings only ever become text nodes.

/**
 * The part of anywidget's model that the views use. The saved report supplies its own.
 * @typedef {object} Model
 * @property {(name: string) => any} get
 * @property {(name: string, value: any) => void} set
 * @property {(event: string, callback: () => void) => void} on
 * @property {() => void} save_changes
 * @property {(message: object) => void} send
 */
/** @typedef {{model: Model, el: HTMLElement}} Mount */
/** @typedef {{ink: string, muted: string, faint: string, accent: string, mark: string, edge: string, paper: string}} Theme */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} [properties]
 * @param {(Node | string)[]} children
 */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (node);
}

/** @param {string} text @param {() => void} onclick @param {string} [title] */
export function button(text, onclick, title = "") {
  return element("button", { type: "button", onclick, title }, text);
}

/** @param {string[]} names @param {(index: number) => void} choose */
export function menu(names, choose) {
  const select = element("select", { onchange: () => choose(select.selectedIndex) });
  for (const name of names) select.append(element("option", {}, name));
  return select;
}

/** @param {Model} model @param {string} name @param {any} value */
export function save(model, name, value) {
  model.set(name, value);
  model.save_changes();
}

/** @param {Model} model @param {string[]} names @param {() => void} callback */
export function onChange(model, names, callback) {
  for (const name of names) model.on(`change:${name}`, callback);
}

/**
 * Runs `draw` at most once a frame: on request, on a change of width and on a change of theme.
 * @param {HTMLElement} node @param {() => void} draw
 */
export function painter(node, draw) {
  let frame = 0;
  let width = 0;
  const request = () => {
    frame ||= requestAnimationFrame(() => {
      frame = 0;
      width = node.clientWidth;
      if (width > 0) draw();
    });
  };
  const resized = new ResizeObserver(() => node.clientWidth !== width && request());
  const restyled = new MutationObserver(request);
  const scheme = matchMedia("(prefers-color-scheme: dark)");
  resized.observe(node);
  restyled.observe(document.body, {
    attributeFilter: ["data-jp-theme-name", "data-jp-theme-light"],
  });
  scheme.addEventListener("change", request);
  const stop = () => {
    cancelAnimationFrame(frame);
    resized.disconnect();
    restyled.disconnect();
    scheme.removeEventListener("change", request);
  };
  return { request, stop };
}

/** @param {HTMLElement} node @returns {Theme} */
export function readTheme(node) {
  const style = getComputedStyle(node);
  const read = (/** @type {string} */ name) => style.getPropertyValue(`--te-${name}`).trim();
  return {
    ink: read("ink"),
    muted: read("muted"),
    faint: read("faint"),
    accent: read("accent"),
    mark: read("mark"),
    edge: read("edge"),
    paper: read("paper"),
  };
}

/**
 * Sizes and clears a canvas. Drawing is then in CSS pixels, at the screen's full density.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height
 */
export function prepare(canvas, width, height) {
  const ratio = window.devicePixelRatio || 1;
  const [across, down] = [Math.round(width * ratio), Math.round(height * ratio)];
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  if (
    canvas.width === across &&
    canvas.height === down &&
    canvas.style.height &&
    "reset" in context
  ) {
    context.reset(); // assigning a size, even the same, would make the page restyle itself
  } else {
    Object.assign(canvas, { width: across, height: down });
    canvas.style.height = `${height}px`;
  }
  context.scale(ratio, ratio);
  return context;
}

/**
 * Text cut to a width.
 * @param {CanvasRenderingContext2D} context @param {string} text @param {number} x @param {number} y
 * @param {{colour: string, size?: number, align?: CanvasTextAlign, width?: number, bold?: boolean}} style
 */
export function write(
  context,
  text,
  x,
  y,
  { colour, size = 10, align = "center", width = 1e4, bold },
) {
  context.font = `${bold ? "600 " : ""}${size}px system-ui, sans-serif`;
  context.fillStyle = colour;
  context.textAlign = align;
  context.textBaseline = "middle";
  let shown = text.slice(0, 200);
  while (shown.length > 2 && context.measureText(shown).width > width)
    shown = `${shown.slice(0, -2)}…`;
  context.fillText(shown, x, y);
}

/** @param {HTMLElement} node @param {MouseEvent} event */
export function pointer(node, event) {
  const box = node.getBoundingClientRect();
  return { x: event.clientX - box.left, y: event.clientY - box.top };
}

/** A tooltip inside a positioned parent. @param {HTMLElement} parent */
export function tooltip(parent) {
  const node = element("div", { className: "treeexplore-tooltip", hidden: true });
  parent.append(node);
  return {
    /** @param {{x: number, y: number}} at @param {(Node | string)[]} lines */
    show({ x, y }, lines) {
      node.replaceChildren(...lines.map((line) => element("div", {}, line)));
      node.hidden = false;
      const fits = x + 16 + node.offsetWidth < parent.clientWidth;
      node.style.left = `${fits ? x + 16 : Math.max(0, x - 16 - node.offsetWidth)}px`;
      node.style.top = `${Math.max(0, Math.min(y + 12, parent.clientHeight - node.offsetHeight))}px`;
    },
    hide() {
      node.hidden = true;
    },
  };
}

/** A search that ignores case, spaces and underscores. @param {string} text @param {string} query */
export function matches(text, query) {
  const plain = (/** @type {string} */ words) => words.toLowerCase().replace(/[\s_]+/g, "");
  return plain(text).includes(plain(query));
}
