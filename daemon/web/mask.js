// A mask's pixels: read from the daemon, changed by shapes, and stored again.

/** @import { Pair, Result } from "./types.js" */
import { ApiError, nullIfMissing, request, route } from "./api.js";
import { npyArray, npyOfBytes } from "./npy.js";

/** The daemon reads a larger value as no data. */
const NO_DATA_FROM = 1e37;

/** In pixels. They make an outline that passes through a pixel's centre take that pixel in. */
const ROW_SLACK = 1e-10, COLUMN_SLACK = 1e-5;

/**
 * @typedef {object} Mask
 * @property {number} left Where it starts, in the frame's own columns and rows.
 * @property {number} top
 * @property {number} width
 * @property {number} height
 * @property {boolean} located Whether it has a place on the camera, or else is the whole camera.
 * @property {Uint8Array} kept Row after row, with 0 for a pixel that is excluded.
 */

/**
 * A circle has its centre and a point on its rim, and a rectangle has two opposite corners.
 * @typedef {{kind: string, effect: string, points: Pair[]}} Shape
 */

/**
 * A mask that excludes nothing.
 * @param {Result} result
 * @returns {Mask}
 */
export function openMask({ input: { width, height, located = false } }) {
  return { left: 0, top: 0, width, height, located, kept: new Uint8Array(width * height).fill(1) };
}

/**
 * The mask that a result used, widened to hold the whole frame.
 * @param {Result} result
 * @returns {Promise<Mask | null>} Null if that mask has since been replaced or deleted.
 */
export async function maskOf(result) {
  const { input, outline, resources: { mask: used } } = result;
  if (!used) return openMask(result);
  const response = await request(route("masks", used.name)).catch(nullIfMissing);
  if (!response?.headers.get("ETag")?.includes(used.sha256)) return null;
  const stored = npyArray(await response.arrayBuffer());
  const [column, row] = outline?.mask_at_px ?? [0, 0], offset = input.offset_px ?? [0, 0];
  const left = Math.min(column, 0), width = Math.max(column + stored.width, input.width) - left;
  const top = Math.min(row, 0), height = Math.max(row + stored.height, input.height) - top;
  const kept = new Uint8Array(width * height);
  for (let y = 0; y < stored.height; y++) {
    for (let x = 0; x < stored.width; x++) {
      const size = Math.abs(stored.at(x, y) ?? 0);
      kept[(row - top + y) * width + column - left + x] = Number(size > 0 && size < NO_DATA_FROM);
    }
  }
  const wholeCamera = !stored.located && column === -offset[0] && row === -offset[1];
  return { left, top, width, height, kept, located: Boolean(input.located) && !wholeCamera };
}

/**
 * In columns.
 * @param {Pair[]} points
 * @param {number} aspect A pixel's height over its width.
 */
export function radiusOf([centre, rim], aspect) {
  return Math.hypot(rim[0] - centre[0], (rim[1] - centre[1]) * aspect);
}

/**
 * A rectangle's outline runs around its two corner pixels.
 * @param {Shape} shape
 * @returns {Pair[]}
 */
export function cornersOf({ kind, points }) {
  if (kind !== "rectangle") return points;
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => {
    const ends = points.map((point) => point[axis]);
    return [Math.min(...ends) - 0.5, Math.max(...ends) + 0.5];
  });
  return [[left, top], [right, top], [right, bottom], [left, bottom]];
}

/**
 * The stretches of a row that lie within a shape, each as its two ends.
 * @param {Shape} shape
 * @param {number} row
 * @param {number} aspect
 * @returns {Pair[]}
 */
function spansOf(shape, row, aspect) {
  if (shape.kind === "circle") {
    const [[cx, cy]] = shape.points;
    const half = Math.sqrt(radiusOf(shape.points, aspect) ** 2 - ((row - cy) * aspect) ** 2);
    return half >= 0 ? [[cx - half, cx + half]] : [];
  }
  const corners = cornersOf(shape);
  const crossings = corners.flatMap(([x0, y0], i) => {
    const [x1, y1] = corners[(i + 1) % corners.length];
    return y0 < row === y1 < row ? [] : [x0 + (x1 - x0) * (row - y0) / (y1 - y0)];
  }).sort((a, b) => a - b);
  return crossings.flatMap((x, i) => i % 2 ? [/** @type {Pair} */ ([crossings[i - 1], x])] : []);
}

/**
 * Each shape acts on what the earlier ones left. It holds the pixels whose centres lie on or in it.
 * @param {Mask} mask
 * @param {Shape[]} shapes
 * @param {number} aspect
 * @returns {Mask}
 */
export function withShapes(mask, shapes, aspect) {
  const { left, top, width, height } = mask, kept = mask.kept.slice();
  for (const shape of shapes) {
    for (let y = 0; y < height; y++) {
      const row = kept.subarray(y * width, (y + 1) * width);
      const before = shape.effect === "keep" && row.slice();
      if (before) row.fill(0);
      const spans = [-ROW_SLACK, ROW_SLACK].flatMap((by) => spansOf(shape, top + y + by, aspect));
      for (const [from, to] of spans) {
        const first = Math.max(Math.ceil(from - left - COLUMN_SLACK), 0),
          end = Math.max(Math.floor(to - left + COLUMN_SLACK) + 1, 0);
        if (!before) row.fill(Number(shape.effect === "restore"), first, end);
        else if (first < width) row.set(before.subarray(first, end), first);
      }
    }
  }
  return { ...mask, kept };
}

/**
 * @param {string} name
 * @param {Mask} mask
 * @param {Result} result That it was drawn on.
 * @param {string} [replaced] The ETag of the mask that it may replace.
 * @returns {Promise<string | null>} Null once it is stored, or else the ETag of the mask in its way.
 */
export async function storeMask(name, mask, { input }, replaced) {
  const path = route("masks", name), [column, row] = input.offset_px ?? [0, 0];
  try {
    await request(path, {
      offset_px: mask.located ? `${column + mask.left},${row + mask.top}` : "",
    }, {
      method: "PUT",
      headers: replaced ? { "If-Match": replaced } : { "If-None-Match": "*" },
      body: npyOfBytes(mask.kept, mask.width, mask.height),
    });
    return null;
  } catch (error) {
    if (!(error instanceof ApiError && error.code === "precondition_failed")) throw error;
    return (await request(path, {}, { method: "HEAD" })).headers.get("ETag") ?? "";
  }
}
