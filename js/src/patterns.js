import { element, reportOpen } from "./dom.js";
import { clickableTable } from "./table.js";

/** @param {import("./dom.js").Mount} mount */
export function renderPatterns({ model, el }) {
  el.classList.add("treeexplore", "treeexplore-patterns");
  const show = () => {
    const data = model.get("table");
    el.replaceChildren(
      element("div", { className: "treeexplore-note" }, data.note ?? "Searching…"),
    );
    if (data.rows?.length) el.append(clickableTable(data, (row) => model.send({ row })));
  };
  model.on("change:table", show);
  show();
  return reportOpen({ model, el });
}
