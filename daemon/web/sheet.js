// The paper on which certificates and reports are set.

/** @import { Options } from "./types.js" */
/** @import { Child } from "./dom.js" */
import { fill, h, heading } from "./dom.js";
import { show } from "./tasks.js";

export const UNKNOWN = "not recorded";

/** The height that both A4 and Letter have within their margins, in CSS pixels. */
const PAGE_HEIGHT = 950;

/** @param {string} stamp */
export function utc(stamp) {
  return `${stamp.slice(0, 19).replace("T", " ")} UTC`;
}

/**
 * A report goes to customers, and the retry key is the lab's own.
 * @param {Options} options
 */
export function settings({ key: _, ...options }) {
  return h(
    "p",
    { class: "settings" },
    Object.entries(options).flatMap((
      [name, value],
    ) => [h("span", {}, `${name}=`, h("b", {}, String(value))), " "]),
  );
}

/**
 * @param {string} title
 * @param {(Child | Child[])[]} children
 */
export function section(title, ...children) {
  return h("section", {}, h("h3", {}, title), ...children);
}

/**
 * A long report is set smaller, so that its verdict and its settings stay on one sheet.
 * @param {HTMLElement} sheet
 * @param {() => Promise<Child[]>} make
 */
export async function typeset(sheet, make) {
  await show(sheet, make);
  for (let size = 12; size >= 7; size -= 0.5) {
    sheet.style.fontSize = `${size}px`;
    if (sheet.offsetHeight <= PAGE_HEIGHT) break;
  }
}

/**
 * @param {HTMLElement} main
 * @param {string} title
 * @param {string} back
 * @param {Child} [control]
 */
export function layOut(main, title, back, control) {
  const sheet = h("article", { class: "report" });
  fill(
    main,
    heading(
      title,
      h(
        "span",
        { class: "actions" },
        control,
        h("a", { class: "button", href: back }, "Back"),
        h("button", { class: "primary", click: () => print() }, "Print"),
      ),
    ),
    h("div", { class: "desk" }, h("div", { class: "paper" }, sheet)),
  );
  return sheet;
}
