// Draws any number of lines with exact accumulation, which canvas strokes and SVG do not give.
// A line adds its weight to a table of differences along each pixel row; a running sum then
// gives the total weight over every pixel.

/**
 * Lines that all run from the top of a band to its bottom. Lengths are in device pixels.
 * @typedef {object} Band
 * @property {number} top
 * @property {number} height
 * @property {number} thickness
 * @property {number} count
 * @property {Float32Array} from x at the top
 * @property {Float32Array} to x at the bottom
 * @property {Float32Array} weight
 * @property {Uint8Array} colour a position in the palette
 */

const CROWD = 12000; // lines in a band
const MERGE_BINS = 200; // across the picture
const GAMMA = 0.6; // below 1, so that rare paths stay visible beside common ones
const BACKGROUND_ALPHA = 0.17; // in a band that is inked all over, the most that a typical pixel gets

/** @param {Float64Array} table @param {number} width @param {Band} band @param {number} colour */
function addLines(table, width, band, colour) {
  const { height, from, to, weight } = band;
  const stride = width + 2;
  for (let i = 0; i < band.count; i++) {
    if (band.colour[i] !== colour || !(weight[i] > 0)) continue;
    const slope = (to[i] - from[i]) / height;
    const half = 0.5 * band.thickness * Math.sqrt(1 + slope * slope);
    const amount = weight[i];
    let centre = from[i] + 0.5 * slope;
    for (let row = 0; row < height * stride; row += stride, centre += slope) {
      const start = centre > half ? centre - half : 0;
      const end = centre + half < width ? centre + half : width;
      const first = start | 0;
      const last = end | 0;
      const late = amount * (start - first);
      const over = amount * (end - last);
      table[row + first] += amount - late;
      table[row + first + 1] += late;
      table[row + last] -= amount - over;
      table[row + last + 1] -= over;
    }
  }
}

/**
 * A crowded band with lines whose ends nearly agree merged into one, at their mean.
 * @param {Band} band @param {number} width @param {number} colour @returns {Band}
 */
function merged(band, width, colour) {
  if (band.count < CROWD) return band;
  const [from, to, weight] = [0, 0, 0].map(() => new Float32Array(MERGE_BINS ** 2));
  for (let i = 0; i < band.count; i++) {
    if (band.colour[i] !== colour) continue;
    const bin =
      (((band.from[i] * MERGE_BINS) / width) | 0) * MERGE_BINS +
      (((band.to[i] * MERGE_BINS) / width) | 0);
    const share = band.weight[i] / (weight[bin] += band.weight[i]);
    from[bin] += share * (band.from[i] - from[bin]);
    to[bin] += share * (band.to[i] - to[bin]);
  }
  return {
    ...band,
    count: weight.length,
    from,
    to,
    weight,
    colour: new Uint8Array(weight.length).fill(colour),
  };
}

/**
 * A band's density and colour at every pixel. Where colours overlap, the heavier one prevails.
 * @param {Band} band @param {number} width @param {number[][]} palette
 */
function accumulate(band, width, palette) {
  const size = width * band.height;
  const table = new Float64Array((width + 2) * band.height);
  const density = new Float32Array(size);
  const mix = new Float64Array(4 * size);
  const least = 1e-9 * band.weight.reduce((most, weight) => Math.max(most, weight), 0); // rounding
  for (const [colour, [red, green, blue]] of palette.entries()) {
    if (!band.colour.subarray(0, band.count).includes(colour)) continue;
    addLines(table.fill(0), width, merged(band, width, colour), colour);
    for (let y = 0, pixel = 0; y < band.height; y++) {
      for (let x = 0, sum = 0; x < width; x++, pixel++) {
        sum += table[y * (width + 2) + x];
        if (sum < least) continue;
        const say = sum * sum;
        density[pixel] += sum;
        mix[4 * pixel] += say * red;
        mix[4 * pixel + 1] += say * green;
        mix[4 * pixel + 2] += say * blue;
        mix[4 * pixel + 3] += say;
      }
    }
  }
  const step = 1 + 2 * (size >> 14);
  const sample = Float32Array.from({ length: size / step }, (_, i) => density[i * step]);
  const inked = sample.filter((value) => value > 0).sort();
  const covered = (inked.length * step) / size;
  const quantile = (/** @type {number} */ share) => inked[Math.floor(share * inked.length)] ?? 0;
  // A few lines are all drawn in full. Among many, only the heaviest pixels are opaque.
  const heavy = quantile(covered < 0.05 ? 0.8 : 0.992);
  return { density, mix, heavy, background: covered > 0.4 ? quantile(0.5) : 0 };
}

/**
 * The first band sets what counts as opaque. A more crowded band raises that for itself, so its
 * own common paths stand out; a sparser one does not lower it, so rare paths stay faint.
 * @param {ImageData} image @param {Band[]} bands @param {number[][]} palette @param {number} opacity
 */
export function paintBands(image, bands, palette, opacity) {
  const pixels = image.data;
  let usual = 0;
  for (const band of bands.filter(({ count, height }) => count && height > 0)) {
    const { density, mix, heavy, background } = accumulate(band, image.width, palette);
    usual ||= heavy;
    const opaque = Math.max(usual, heavy);
    const gamma = Math.min(
      1.6,
      Math.max(GAMMA, Math.log(BACKGROUND_ALPHA) / Math.log(background / opaque)),
    );
    const alphas = Float32Array.from(
      { length: 4097 },
      (_, i) => 255 * opacity * (i / 1024) ** (2 * gamma),
    );
    for (let i = 0, at = 4 * band.top * image.width; i < density.length; i++, at += 4) {
      if (!density[i]) continue;
      pixels[at] = mix[4 * i] / mix[4 * i + 3];
      pixels[at + 1] = mix[4 * i + 1] / mix[4 * i + 3];
      pixels[at + 2] = mix[4 * i + 2] / mix[4 * i + 3];
      pixels[at + 3] = alphas[Math.min(4096, Math.round(1024 * Math.sqrt(density[i] / opaque)))];
    }
  }
}
