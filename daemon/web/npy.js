// NumPy's .npy files.

/**
 * @param {ArrayBuffer} start Of a file.
 * @returns {{type: string, shape: number[], dataAt: number, text: string} | null} Null if it is not .npy.
 */
export function npyHeader(start) {
  const text = new TextDecoder("latin1").decode(start.slice(0, 4096)),
    [header] = text.match(/^.NUMPY[^]{4}[^{]*\{.*\n/) ?? [];
  if (!header) return null;
  return {
    type: header.match(/descr\W+?([<>|=]\w+)/)?.[1] ?? "",
    shape: header.match(/shape.*?\((.*?)\)/)?.[1].match(/\d+/g)?.map(Number) ?? [],
    dataAt: header.length,
    text: header,
  };
}

/** @type {Record<string, (data: DataView, at: number, little: boolean) => number>} */
const READERS = {
  b1: (data, at) => data.getUint8(at),
  u1: (data, at) => data.getUint8(at),
  i1: (data, at) => data.getInt8(at),
  u2: (data, at, little) => data.getUint16(at, little),
  i2: (data, at, little) => data.getInt16(at, little),
  u4: (data, at, little) => data.getUint32(at, little),
  i4: (data, at, little) => data.getInt32(at, little),
  u8: (data, at, little) => Number(data.getBigUint64(at, little)),
  i8: (data, at, little) => Number(data.getBigInt64(at, little)),
  f4: (data, at, little) => data.getFloat32(at, little),
  f8: (data, at, little) => data.getFloat64(at, little),
};

/**
 * @typedef {object} Pixels
 * @property {number} width
 * @property {number} height
 * @property {boolean} located Whether the daemon noted its place on the camera in it.
 * @property {(column: number, row: number) => number | null} at Null where there is no data.
 */

/**
 * Reads a map or a mask.
 * @param {ArrayBuffer} file
 * @returns {Pixels}
 */
export function npyArray(file) {
  const header = npyHeader(file), read = READERS[header?.type.slice(1) ?? ""];
  const sides = header?.shape.filter((side) => side > 1) ?? [];
  if (!header || !read || sides.length !== 2) {
    throw new Error(`the dashboard cannot read a .npy of ${header?.type} in ${header?.shape}`);
  }
  const { type, dataAt, text } = header, [height, width] = sides, data = new DataView(file, dataAt);
  const bytes = Number(type[2]), little = type[0] !== ">";
  const [across, down] = /fortran_order\W+True/.test(text) ? [height, 1] : [1, width];
  return {
    width,
    height,
    located: text.includes("# offset_px"),
    at(column, row) {
      const value = read(data, bytes * (column * across + row * down), little);
      return Number.isFinite(value) ? value : null;
    },
  };
}

/**
 * @param {Uint8Array} bytes Row after row.
 * @param {number} width
 * @param {number} height
 */
export function npyOfBytes(bytes, width, height) {
  const MAGIC = [0x93, ...new TextEncoder().encode("NUMPY"), 1, 0], LENGTH = 118;
  const text = `{'descr': '|u1', 'fortran_order': False, 'shape': (${height}, ${width}), }`;
  const start = Uint8Array.of(...MAGIC, LENGTH, 0);
  return new Blob([start, text.padEnd(LENGTH - 1), "\n", bytes.slice()]);
}
