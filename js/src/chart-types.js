// The description of a chart, as charts/wire.py sends it. The Python classes explain the fields.

/** @typedef {[number, number]} Span */
/** @typedef {[number, string]} Tick */
/** @typedef {[string, string]} Colour on a light page and on a dark one */
/** @typedef {"small" | "medium" | "large"} Size */

/**
 * @typedef {object} Ruler
 * @property {string} key
 * @property {string} title
 * @property {"steps" | "points" | "categories"} kind
 * @property {Float64Array} cells
 * @property {Float64Array} starts
 * @property {Float64Array} ends
 * @property {string[]} labels
 * @property {number | null} missing
 * @property {Span} view
 * @property {Span} extent
 * @property {[Float64Array, Float64Array]} dots their x, and their position in the grid
 * @property {number} unit
 * @property {boolean} isWhole
 * @property {Tick[][] | null} calendar ever finer ticks for dates
 * @property {Float64Array} barEdges
 * @property {Float64Array} bars
 * @property {{main: Colour, reference: Colour}} colours
 * @property {string[]} notes
 */

/**
 * @typedef {object} Line
 * @property {string} name
 * @property {Float64Array} values
 * @property {number | null} [rows]
 * @property {"main" | "reference" | "other"} role
 * @property {Colour | null} [colour] by default that of its role
 * @property {[Float64Array, Float64Array] | null} [band]
 * @property {string} [bandName]
 * @property {number} [shift] off the middle of a category's row, in rows
 * @property {boolean} [dashed]
 * @property {Float64Array[] | null} [ice]
 * @property {Float64Array | null} [bars]
 * @property {{x: number | null, y: number, text: string} | null} [marker]
 */

/**
 * @typedef {object} Curves
 * @property {"curves"} type
 * @property {string} key
 * @property {string} ruler its key
 * @property {string} title
 * @property {string} yTitle
 * @property {Line[]} lines
 * @property {Float64Array | null} order
 * @property {Float64Array | null} bars
 * @property {string} barsName
 * @property {number | null} baseline
 * @property {string[]} notes
 */

/**
 * @typedef {object} Side
 * @property {string} title
 * @property {boolean} isCategorical
 * @property {Tick[]} ticks
 * @property {Float64Array} edges
 * @property {string[]} labels
 * @property {Float64Array} knots
 * @property {Float64Array} places
 */

/**
 * @typedef {object} Heatmap
 * @property {"heatmap"} type
 * @property {string} key
 * @property {string} title
 * @property {string} valueTitle
 * @property {[Side, Side]} sides
 * @property {Float64Array} values
 * @property {Span} range
 * @property {string[]} colours
 * @property {[Float64Array, Float64Array, Float64Array]} dots x, y and weight
 * @property {string} barsName
 * @property {string[]} notes
 */

/** @typedef {Curves | Heatmap} Chart */

/**
 * How a card wants its chart drawn.
 * @typedef {object} Stage
 * @property {HTMLCanvasElement} canvas
 * @property {number} width
 * @property {Size} size
 * @property {number} [fit] the height that a large chart should keep to, if it can
 * @property {import("./dom.js").Theme & {isDark: boolean}} theme
 */

/**
 * What lies under the pointer.
 * @typedef {object} Reading
 * @property {string[]} heading
 * @property {{name: string, value: string, colour?: string}[]} values
 * @property {string} rows
 * @property {{x: number, y: number, width: number, height: number}} box to outline
 * @property {number} [at] along the ruler
 */

/**
 * What a painter hands back.
 * @typedef {object} Picture
 * @property {(x: number, y: number) => Reading | null} read
 * @property {(x: any, y?: any) => any} paintedAt
 * @property {(x: any, y: any) => {x: number, y: number}} pixelOf
 * @property {string[]} notes
 */

export {};
