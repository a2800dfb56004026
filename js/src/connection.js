// What every live widget needs from its link to the kernel.
import { element } from "./dom.js";

const LOST =
  "The kernel is gone, so this is only a picture. Run the cell again, or reload the page.";
const CUT = "No connection to the kernel. Nothing here updates until it is back.";

/**
 * Another widget's model, from its id or from a trait that refers to it.
 * @param {import("./dom.js").Model} model @param {string} reference @returns {Promise<any>}
 */
export function otherModel(model, reference) {
  return /** @type {any} */ (model).widget_manager.get_model(reference.replace("IPY_MODEL_", ""));
}

/**
 * anywidget allows a module two seconds to load, and after that drops every message to its model,
 * for good. On a busy machine that happens, so hand the messages straight to ipywidgets.
 * @param {any} whole the ipywidgets model behind anywidget's stand-in
 */
function keepListening(whole) {
  const plain = Object.getPrototypeOf(Object.getPrototypeOf(whole))._handle_comm_msg;
  if (plain) whole.comm?.on_msg(plain.bind(whole));
}

/**
 * Greys the view, and says why, while there is no kernel behind it.
 * @param {any} whole @param {HTMLElement} el
 */
function watchKernel(whole, el) {
  const kernel = whole.widget_manager.kernel; // only JupyterLab and Voila show it
  const banner = element("div", { className: "treeexplore-lost-banner", role: "alert" });
  let isGone = false;
  const check = () => {
    isGone ||= !whole.comm_live || kernel?.isDisposed || /dead|restarting/.test(kernel?.status);
    const text = isGone ? LOST : kernel && kernel.connectionStatus !== "connected" ? CUT : "";
    if (text === banner.textContent) return;
    banner.textContent = text;
    el.classList.toggle("treeexplore-lost", Boolean(text));
    if (text) el.prepend(banner);
    else banner.remove();
  };
  const timer = setInterval(check, 500);
  return () => clearInterval(timer);
}

/** Once the view is in the page, marks its cell's output, whose static picture then hides. */
function hidePicture(/** @type {HTMLElement} */ el) {
  const placed = new ResizeObserver(() =>
    el.closest(".jp-OutputArea")?.classList.add("treeexplore-live"),
  );
  placed.observe(el);
  return () => placed.disconnect();
}

/**
 * A widget's default export. `render` may return a function that cleans up.
 * @param {(mount: import("./dom.js").Mount) => any} render
 */
export function connected(render) {
  return {
    /** @param {import("./dom.js").Mount} mount */
    async render(mount) {
      const whole = await otherModel(mount.model, mount.model.get("_id"));
      keepListening(whole);
      // Whatever was sent while the page was loading may be lost, so have it sent again.
      mount.model.set("_greeting", Math.random());
      mount.model.save_changes();
      const stops = [watchKernel(whole, mount.el), hidePicture(mount.el), await render(mount)];
      return () => stops.forEach((stop) => stop?.());
    },
  };
}
