// What a daemon with no results shows.

import { link } from "./address.js";
import { post, route } from "./api.js";
import { card, h, note } from "./dom.js";
import { show } from "./tasks.js";

const SIDE = 400;

/** A 100 mm flat with some power, astigmatism and polishing marks, in nanometres. */
function simulatedFlat() {
  const [power, astigmatism] = [30 + 15 * Math.random(), 8 + 6 * Math.random()];
  return Float32Array.from({ length: SIDE * SIDE }, (_, i) => {
    const x = (i % SIDE - 199.5) / 198,
      y = (199.5 - Math.floor(i / SIDE)) / 198,
      r = Math.hypot(x, y);
    const figure = power * r * r + astigmatism * 2 * x * y + 5 * (3 * r * r - 2) * y;
    return r > 1 ? NaN : figure + 0.6 * Math.cos(45 * r) + Math.random();
  });
}

/** @param {string} source */
export function welcome(source) {
  const outcome = h("div"), url = new URL(route("measurements"), location.href).href;
  const options = {
    width: SIDE,
    unit: "nm",
    pixel_mm: 0.25,
    source: source || "simulator",
    part: "Simulated flat",
    limits: "surface.pv_nm<63.3",
  };
  const simulate = () =>
    show(outcome, async () => void await post(route("measurements"), options, simulatedFlat()));
  const element = card(
    source ? `Nothing from ${source} yet` : "Nothing has been measured yet",
    h("p", {}, "Drop a phase map anywhere on this page, or send one from the instrument's PC:"),
    h(
      "pre",
      {},
      `curl --data-binary @part.dat '${url}?source=${
        encodeURIComponent(source || "gpi").replaceAll("'", "%27")
      }'`,
    ),
    note(
      "flatd reads the files of Zygo, 4D, Wyko and DFTFringe, and FITS, NumPy and CSV. Each result appears here as it comes.",
    ),
    h(
      "div",
      { class: "controls" },
      h("button", { class: "primary", click: simulate }, "Measure a simulated flat"),
      h("a", { class: "button", href: link("measure") }, "Choose a file"),
    ),
    outcome,
  );
  element.classList.add("narrow");
  return element;
}
