// NumPy's .npy files.

/**
 * @param {ArrayBuffer} start Of a file.
 * @returns {{type: string, shape: number[], dataAt: number} | null} Null if it is not .npy.
 */
export function npyHeader(start) {
  const text = new TextDecoder("latin1").decode(start.slice(0, 4096)),
    [header] = text.match(/^.NUMPY[^]{4}[^{]*\{.*\n/) ?? [];
  if (!header) return null;
  return {
    type: header.match(/descr\W+?([<>|=]\w+)/)?.[1] ?? "",
    shape: header.match(/shape.*?\((.*?)\)/)?.[1].match(/\d+/g)?.map(Number) ?? [],
    dataAt: header.length,
  };
}

/**
 * Reads a map as the daemon writes it.
 * @param {ArrayBuffer} file
 * @returns {(column: number, row: number) => number | null} Null where there is no data.
 */
export function npyMap(file) {
  const header = npyHeader(file);
  const Values = { "<f4": Float32Array, "<f8": Float64Array }[header?.type ?? ""];
  if (!header || !Values) throw new Error("the map did not come as a .npy file of floats");
  const values = new Values(file, header.dataAt), [, width] = header.shape;
  return (column, row) => {
    const value = values[row * width + column];
    return Number.isFinite(value) ? value : null;
  };
}
