// The trace plot's toolbar. Controls that need Python are left out of a saved report.
import { button, element, menu, onChange, save } from "./dom.js";

/** @param {string} name @param {HTMLElement[]} controls */
function labelled(name, ...controls) {
  controls[0].ariaLabel = name;
  return element("span", { className: "treeexplore-control" }, name, ...controls);
}

/**
 * @param {import("./dom.js").Model} model
 * @param {{zoom: (factor: number) => void, savePng: () => void, toggleSubgroups: () => void}} actions
 */
export function traceToolbar(model, actions) {
  const { colours, classes, live } = model.get("_choices");
  const { models, mostLevels } = model.get("_scene");
  const lastTree = Math.max(...models.map((/** @type {[string, number]} */ entry) => entry[1])) - 1;
  const weights = ["trees", "rows", "gain"];
  const styles = ["single", "bundled"];
  const whole = (
    /** @type {number} */ min,
    /** @type {number} */ max,
    /** @type {() => void} */ onchange,
  ) =>
    element("input", {
      type: "number",
      min,
      max,
      required: true,
      onchange,
      // In JupyterLab, Enter alone raises no change event.
      onkeyup: (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && onchange(),
    });

  const colour = menu(colours, (i) => save(model, "color", colours[i]));
  const weight = menu(weights, (i) => save(model, "weight", weights[i]));
  const edges = menu(styles, (i) => save(model, "edges", styles[i]));
  const onlyClass = menu(["all", ...classes], (i) => save(model, "_only_class", i - 1));
  const opacity = element("input", { type: "range", min: -1, max: 1, step: 0.05 });
  opacity.oninput = () => save(model, "opacity", 10 ** opacity.valueAsNumber);
  const depth = whole(
    1,
    mostLevels,
    () => depth.checkValidity() && save(model, "max_depth", depth.valueAsNumber),
  );
  const ends = [0, 1].map(() =>
    whole(
      0,
      lastTree,
      () =>
        ends.every((end) => end.checkValidity()) &&
        save(
          model,
          "trees",
          ends.map((end) => end.valueAsNumber),
        ),
    ),
  );
  const show = () => {
    colour.selectedIndex = colours.indexOf(model.get("color"));
    weight.selectedIndex = weights.indexOf(model.get("weight"));
    edges.selectedIndex = styles.indexOf(model.get("edges"));
    onlyClass.selectedIndex = model.get("_only_class") + 1;
    opacity.valueAsNumber = Math.log10(model.get("opacity"));
    depth.valueAsNumber = Math.min(model.get("max_depth"), mostLevels);
    ends.forEach((end, i) => (end.valueAsNumber = (model.get("trees") ?? [0, lastTree])[i]));
  };
  onChange(
    model,
    ["color", "weight", "edges", "_only_class", "opacity", "max_depth", "trees"],
    show,
  );
  show();

  const bar = element(
    "div",
    { className: "treeexplore-row" },
    labelled("Weigh by", weight),
    labelled("Edges", edges),
    labelled("Opacity", opacity),
  );
  if (live) {
    bar.append(labelled("Colour", colour), labelled("Levels", depth));
    if (lastTree > 0) bar.append(labelled("Trees", ...ends));
    if (classes.length) bar.append(labelled("Class", onlyClass));
    bar.append(
      button(
        "By importance",
        () => model.send({ ask: "importance" }),
        "Order the columns by importance",
      ),
      button(
        "Untangle",
        () => model.send({ ask: "crossings" }),
        "Order the columns to reduce edge crossings",
      ),
      button("Subgroups", actions.toggleSubgroups, "List the subgroups that recur across trees"),
    );
  }
  weight.title = "Gain is a split's share of the variance between the leaves.";
  bar.dataset.lmSuppressShortcuts = "true"; // or JupyterLab takes the keys that are typed here
  bar.append(
    button("−", () => actions.zoom(1 / 1.5), "Zoom out"),
    button("+", () => actions.zoom(1.5), "Zoom in"),
    button("All features", () => actions.zoom(0), "Show every feature, or go back"),
    button("PNG", actions.savePng, "Save as PNG"),
  );
  return bar;
}
