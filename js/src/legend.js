import { element } from "./dom.js";

/** @param {[string, string][]} entries names and colours */
export function swatches(entries) {
  return entries.map(([name, colour]) => {
    const swatch = element("i");
    swatch.style.background = colour;
    return element("span", {}, swatch, name);
  });
}
