// Which files are the frames of one stack, and their order, by the rules of client/flatctl/stack.c.

import { ApiError } from "./api.js";
import { npyHeader } from "./npy.js";

/** A TIFF with fewer pages is one frame, which may have a thumbnail. */
const LEAST_FRAMES = 3;

/** A pause parts two acquisitions if it exceeds so many usual ones by so many seconds. */
const LONG_PAUSE = 5, GRACE_S = 10;

/** Enough for the headers of a FITS file. */
const HEAD_BYTES = 1 << 18;

/** PNG, JPEG and BMP, in hexadecimal. */
const PICTURE = /^(89504e47|ffd8ff|424d.{8}00000000)/;
const TIFF = /^(49492[ab]00|4d4d002[ab])/;

/**
 * What cannot be read, such as a folder, seems empty, and fails when it is sent.
 * @param {File} file
 * @param {number} at
 * @param {number} length
 */
function bytesOf(file, at, length) {
  return file.slice(at, at + length).arrayBuffer().catch(() => new ArrayBuffer(0));
}

/** @param {File} file */
async function signatureOf(file) {
  const bytes = [...new Uint8Array(await bytesOf(file, 0, 10))];
  return bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * Each directory is a count of entries, the entries, and the place of the next.
 * @param {File} file
 * @param {boolean} littleEndian
 */
async function tiffHoldsStack(file, littleEndian) {
  /** @type {(at: number, size: number) => Promise<number>} 0 beyond the end. */
  const number = async (at, size) => {
    const bytes = new Uint8Array(await bytesOf(file, at, size));
    return (littleEndian ? bytes.reverse() : bytes).reduce((sum, byte) => 256 * sum + byte, 0);
  };
  const [count, entry, place] = await number(2, 2) === 43 ? [8, 20, 8] : [2, 12, 4];
  let at = await number(place, place);
  for (let page = 1; page < LEAST_FRAMES && at > 0; page++) {
    at = await number(at + count + entry * await number(at, count), place);
  }
  return at > 0;
}

/**
 * It is in a format that cannot hold heights.
 * @param {File} file
 */
export async function isPicture(file) {
  return PICTURE.test(await signatureOf(file));
}

/**
 * If this is mistaken, the daemon refuses what it gets.
 * @param {File} file
 */
export async function isLoneFrame(file) {
  const signature = await signatureOf(file);
  if (PICTURE.test(signature)) return true;
  if (TIFF.test(signature)) return !await tiffHoldsStack(file, signature.startsWith("49"));
  const head = await bytesOf(file, 0, HEAD_BYTES), array = npyHeader(head);
  if (array) return array.shape.filter((length) => length > 1).length < 3;
  const cards = new TextDecoder("latin1").decode(head);
  return cards.startsWith("SIMPLE  =") && !/NAXIS3 += *(?!1\b)\d/.test(cards);
}

/**
 * @param {File[]} files
 * @param {(file: File) => Promise<boolean>} test
 */
export async function filesThat(files, test) {
  const passed = await Promise.all(files.map(test));
  return files.filter((_, i) => passed[i]);
}

/**
 * A browser gives files in any order, and a wrong one spoils or inverts the part. So the names must
 * differ in just one number, which rises in equal steps.
 * @param {File[]} files
 * @throws {ApiError} If they do not.
 */
export function inOrder(files) {
  const sorted = [...files].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  if (sorted.length < 2) return sorted;
  /** @type {(from: number, to: number, why: string) => ApiError} */
  const refusal = (from, to, why) => {
    const names = new Intl.ListFormat("en-GB").format(sorted.slice(from, to).map((f) => f.name));
    return new ApiError({ code: "ambiguous", detail: `the names ${names} ${why}`, status: 0 });
  };
  // Text is at the even places, and numbers are at the odd ones.
  const pieces = sorted.map(({ name }) => name.split(/(\d+)/)),
    place = pieces[0].findIndex((piece, i) => piece !== pieces[1][i]);
  const stranger = pieces.findIndex((own) =>
    place % 2 !== 1 || own.length !== pieces[0].length ||
    own.some((piece, i) => i !== place && piece !== pieces[0][i])
  );
  if (stranger >= 0) {
    const at = Math.max(stranger, 1);
    throw refusal(
      at - 1,
      at + 1,
      "do not differ in just one number, so the frames' order is unknown; " +
        "number them, and give one stack at a time",
    );
  }
  const rise = (/** @type {number} */ i) => BigInt(pieces[i][place]) - BigInt(pieces[i - 1][place]);
  for (let i = 1; i < sorted.length; i++) {
    if (rise(i) <= 0) throw refusal(i - 1, i + 1, "have the same number; leave one out");
    if (rise(i) !== rise(1)) throw refusal(i - 2, i + 1, "rise unevenly; look for a missing frame");
  }
  return sorted;
}

export class LongPause extends ApiError {}

/**
 * A shorter or broken acquisition leaves some of the last one's frames under their names.
 * @param {File[]} files
 * @throws {LongPause} If their times show it.
 */
export function checkPauses(files) {
  if (files.length < LEAST_FRAMES) return;
  const dated = [...files].sort((a, b) => a.lastModified - b.lastModified);
  const pauses = dated.slice(1).map((later, i) => ({
    earlier: dated[i],
    later,
    seconds: (later.lastModified - dated[i].lastModified) / 1e3,
  })).sort((a, b) => a.seconds - b.seconds);
  const { earlier, later, seconds } = pauses[pauses.length - 1];
  if (seconds <= LONG_PAUSE * pauses[(files.length - 3) >> 1].seconds + GRACE_S) return;
  const detail = `the file ${later.name} came ${Math.round(seconds)} s after ${earlier.name}, ` +
    "so they may be of two acquisitions";
  throw new LongPause({ code: "ambiguous", detail, status: 0 });
}
