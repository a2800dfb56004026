// The joint dependence of two features, with suggestions.
import { formatNumber } from "./arrays.js";
import { button, element } from "./dom.js";
import { chooser, featureOptions, note, panel, row, setText, whenChanged } from "./panel.js";

export default panel("pairs", ({ el, setup, ask, follow, charts }) => {
  /** @type {number[]} */
  let pair = [];
  const menus = ["Across", "Up"].map((label, side) =>
    chooser(featureOptions(setup), label, (feature) =>
      ask("choose", { pair: Object.assign([...pair], { [side]: feature }) }),
    ),
  );
  const [remarks, suggested] = [note(), element("div", { className: "treeexplore-suggestions" })];
  el.classList.add("treeexplore-pairs");
  el.append(element("div", {}, row(menus[0].node, "by", menus[1].node), suggested, remarks));

  const showSuggestions = whenChanged(
    (/** @type {[{pair: number[], strength: number}[], string, number[]]} */ [all, text, open]) => {
      const buttons = all.map(({ pair, strength }) => {
        const names = pair.map((feature) => setup.titles[feature]).join(" × ");
        const node = button(`${names} (${formatNumber(strength, 2)})`, () =>
          ask("choose", { pair }),
        );
        return Object.assign(node, { ariaPressed: String(pair.every((f) => open.includes(f))) });
      });
      const heading = element("span", { className: "treeexplore-note" }, all.length ? text : "");
      suggested.replaceChildren(heading, ...buttons);
    },
  );
  follow((content) => {
    pair = content.pair;
    menus.forEach((menu, side) => menu.show(pair[side]));
    showSuggestions([content.suggestions, content.suggestionNote, pair]);
    setText(remarks, content.note);
  });
  charts({ size: "large", height: 290, legend: false });
});
