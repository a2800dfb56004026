// Loads the package's modules as real modules, where there is no server to fetch them from.
// scripts.py puts this text first in every script, so it imports nothing.

/** The URL of each module's text. A page's widgets share it, so a module is evaluated once. */
const urls = /** @type {Map<string, string>} */ (
  /** @type {any} */ (globalThis).treeexploreModules ??= new Map()
);

/**
 * Each module is its name and its text, cut at its imports: the odd pieces are the names of the
 * modules that it imports, which come earlier in the list. Gives the last module's exports.
 * @param {[string, string[]][]} modules
 */
export function link(modules) {
  const byName = new Map();
  let url = "";
  for (const [name, pieces] of modules) {
    const code = pieces.map((piece, i) => (i % 2 ? `"${byName.get(piece)}"` : piece)).join("");
    const text = `${code}\n//# sourceURL=treeexplore/${name}.js`;
    url = urls.get(text) ?? URL.createObjectURL(new Blob([text], { type: "text/javascript" }));
    urls.set(text, url);
    byName.set(name, url);
  }
  return import(url);
}

/**
 * anywidget gives a script two seconds to load, so only the rendering waits for the modules.
 * @param {Promise<any>} loading
 */
export function asWidget(loading) {
  return { render: async (/** @type {any} */ mount) => (await loading).default.render(mount) };
}
