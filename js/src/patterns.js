// The leading patterns, each a small picture under a sentence.
import { button } from "./dom.js";
import { note, panel, setText } from "./panel.js";

export default panel("patterns", ({ el, ask, follow, charts }) => {
  const remarks = note();
  /** @type {Record<string, string>} */
  let sentences = {};
  el.classList.add("treeexplore-patterns");
  el.append(remarks);
  follow((content) => {
    sentences = content.sentences ?? {};
    setText(remarks, content.note);
  });
  const open = (/** @type {string} */ key) => ask("open", { place: Number(key) });
  const heading = (/** @type {string} */ key) =>
    Object.assign(
      button(sentences[key], () => open(key)),
      { className: "treeexplore-sentence" },
    );
  charts({ size: "small", height: 250, onpick: open, heading });
});
