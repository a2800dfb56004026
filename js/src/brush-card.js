// All of a numeric column's card but the bqplot figure: its title, typed bounds, gaps and notes.
import { formatCount } from "./arrays.js";
import { cardTitle, followCard } from "./card.js";
import { button, element, save } from "./dom.js";
import { note, onEntered, panel, setText, whenChanged } from "./panel.js";

const STUCK =
  "Brushes cannot work while bqplot-gl is installed. Uninstall it and restart Jupyter, " +
  "or type the bounds.";

/**
 * With bqplot-gl installed, a brush draws its rectangle but never reports it, nor its release.
 * @param {HTMLElement} el @param {any} brush its model
 */
function explainStuckBrush(el, brush) {
  const warning = element("div", { className: "treeexplore-error", role: "alert" }, STUCK);
  brush.on("change:brushing", () => {
    if (!brush.get("brushing")) return;
    const before = brush.get("selected");
    const check = () => {
      const drawn = el.parentElement?.querySelector(".selection")?.getBoundingClientRect().width;
      if (drawn && brush.get("selected") === before) el.append(warning);
      save(brush, "brushing", false);
    };
    // By the next frame, a brush that works has seen the same release.
    const released = () => requestAnimationFrame(() => brush.get("brushing") || check());
    addEventListener("pointerup", released, { once: true, capture: true });
  });
}

export default panel("slices", async (card) => {
  const { el, setup, ask } = card;
  const { key } = setup;
  const boxes = ["from", "to"].map((name, end) => {
    const box = element("input", {
      type: "text",
      placeholder: `${name} ${setup.example}`.trim(),
      ariaLabel: `${setup.title} ${name}`,
    });
    onEntered(box, () => ask("type", { key, end, text: box.value }));
    return box;
  });
  const gaps = button("", () => ask("toggle", { key, bar: -1 }), "Only the rows with no value");
  gaps.hidden = !setup.hasGaps;
  const [title, magnified, remarks] = [cardTitle(card), note(), note()];
  title.lastChild?.before(magnified);
  if (setup.nBeyond) remarks.append(`end bars add ${formatCount(setup.nBeyond)} rows off the axis`);
  el.classList.add("treeexplore-brush-card");
  el.append(title, element("div", { className: "treeexplore-bounds" }, ...boxes, gaps), remarks);

  explainStuckBrush(el, await card.model(setup.brush));
  const mark = await card.model(setup.mark);
  const showBounds = boxes.map((box) =>
    whenChanged((/** @type {string} */ text) => {
      box.value = box.title = text;
    }),
  );
  followCard(card, ({ outline, zoom, bounds, nGaps, gapsChosen }) => {
    mark.set_state({ y: outline.slice() }); // as if the kernel had sent it, so it is not sent back
    showBounds.forEach((show, end) => show(bounds[end]));
    setText(gaps, `missing (${formatCount(nGaps)})`);
    gaps.ariaPressed = String(gapsChosen);
    setText(magnified, zoom > 1 ? `blue ×${formatCount(zoom)}` : "");
    magnified.title = "The blue bars are magnified, since the slice has so few rows.";
  });
});
