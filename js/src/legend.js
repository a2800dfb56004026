import { element } from "./dom.js";

/** @param {[string, string][]} entries names and colours */
export function swatches(entries) {
  return entries.map(([name, colour]) => {
    const swatch = element("i");
    swatch.style.background = colour;
    return element("span", {}, swatch, name);
  });
}

/** @param {import("./dom.js").Mount} mount */
export function renderLegend({ model, el }) {
  el.classList.add("treeexplore", "treeexplore-legend");
  const show = () => el.replaceChildren(...swatches(model.get("entries")));
  model.on("change:entries", show);
  show();
}
