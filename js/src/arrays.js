// Arrays and numbers as they come from Python, and as people read them.

/** @typedef {{dtype: "u1" | "u2" | "i4" | "f4" | "f8", bytes: DataView}} Packed */
/** @typedef {Uint8Array | Uint16Array | Int32Array | Float32Array | Float64Array} Numbers */

const ARRAY_TYPES = {
  u1: Uint8Array,
  u2: Uint16Array,
  i4: Int32Array,
  f4: Float32Array,
  f8: Float64Array,
};

/** @param {Packed} packed @returns {Numbers} */
export function unpack({ dtype, bytes }) {
  // A copy, because a message's buffers need not be aligned.
  const copy = new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength).slice();
  return new ARRAY_TYPES[dtype](copy.buffer);
}

/** @param {number} value @param {number} [digits] */
export function formatNumber(value, digits = 4) {
  if (Math.abs(value) >= 10 ** digits && Math.abs(value) < 1e15) return formatCount(value);
  return String(Number(value.toPrecision(digits)));
}

/** @param {number} value */
export function formatCount(value) {
  return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/** @param {Iterable<number>} values @returns {[number, number]} */
export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return [low, high];
}

/**
 * What `pack` in charts/wire.py was given, with each array as a Float64Array.
 * @param {{tree?: any, numbers?: Packed}} message @returns {any} undefined for an empty message
 */
export function revive({ tree, numbers }) {
  if (!numbers) return undefined;
  const all = unpack(numbers);
  /** @param {any} node @returns {any} */
  const grow = (node) => {
    if (node === null || typeof node !== "object") return node;
    if (Array.isArray(node)) return node.map(grow);
    if (node.$numbers) return all.subarray(...node.$numbers);
    return Object.fromEntries(Object.entries(node).map(([key, value]) => [key, grow(value)]));
  };
  return grow(tree);
}
