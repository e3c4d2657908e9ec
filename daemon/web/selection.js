// The measurements that are ticked in the history, and what can be done with them.
// They are the address's `compare`, so they outlast a change of page or filter.

/** @import { Result } from "./types.js" */
import { here, link, remember } from "./address.js";
import { ApiError, get, route } from "./api.js";
import { askToDelete } from "./deletion.js";
import { fill, h } from "./dom.js";
import { time, titleOf } from "./format.js";

/** @returns {string[]} In the order that they were ticked. */
function selectedIds() {
  return [...new Set(here().query.get("compare")?.split(","))].filter(Boolean);
}

/** @type {[string, (count: number) => boolean, (ids: string[]) => string][]} A button, how many it takes, and its page. */
const ACTIONS = [
  ["Compare the two", (count) => count === 2, ([a, b]) => link("compare", "", { a, b })],
  ["Subtract", (count) => count === 2, (ids) => link("subtract", "", { ids: ids.join() })],
  ["Average", (count) => count >= 2, (ids) => link("average", "", { ids: ids.join() })],
  ["Stitch", (count) => count >= 2, (ids) => link("stitch", "", { ids: ids.join() })],
];

/**
 * @param {() => Promise<void>} redraw Lists the page afresh.
 * @param {AbortSignal} signal
 */
export function selection(redraw, signal) {
  /** @type {Result[]} */
  let listed = [];
  /** @type {Map<string, HTMLInputElement>} */
  const boxes = new Map();
  /** @type {Map<string, string>} */
  const titles = new Map();
  const tickedHere = () => listed.filter(({ id }) => selectedIds().includes(id));

  const count = h("b", { role: "status" }), elsewhere = h("div", { class: "elsewhere" });
  const all = h("input", { type: "checkbox" });
  all.addEventListener("change", () => mark(listed.map(({ id }) => id), all.checked));
  const buttons = ACTIONS.map(([label, , address]) =>
    h("button", { click: () => location.hash = address(selectedIds()) }, label)
  );
  const clear = h("button", { click: () => mark(selectedIds(), false) }, "Clear");
  // Only what the user can see ticked is ever deleted.
  const remove = h("button", {
    click: () => {
      const ticked = tickedHere();
      askToDelete(bar, ticked, selectedIds().length - ticked.length, signal, (deleted) => {
        mark(deleted, false);
        return redraw();
      });
    },
  }, "Delete…");
  const bar = h(
    "div",
    { class: "selection", "aria-busy": "true" },
    elsewhere,
    h(
      "div",
      { class: "controls" },
      h("label", {}, all, "All shown"),
      count,
      buttons,
      remove,
      clear,
    ),
  );

  /**
   * @param {string[]} ids
   * @param {boolean} isTicked
   */
  function mark(ids, isTicked) {
    if (signal.aborted) return; // the address is another page's
    const others = selectedIds().filter((id) => !ids.includes(id));
    remember({ compare: (isTicked ? [...others, ...ids] : others).join() });
    update();
  }

  function update() {
    const ids = selectedIds(), ticked = tickedHere().length;
    const unlisted = ids.filter((id) => !listed.some((result) => result.id === id));
    boxes.forEach((box, id) => box.checked = ids.includes(id));
    all.checked = ticked > 0 && ticked === listed.length;
    all.indeterminate = ticked > 0 && !all.checked;
    ACTIONS.forEach(([, takes], i) => buttons[i].disabled = !takes(ids.length));
    remove.disabled = ticked === 0;
    clear.disabled = ids.length === 0;
    fill(count, `${ids.length} selected`);
    fill(
      elsewhere,
      unlisted.length > 0 && h("span", { class: "note" }, "Selected, but not in this list:"),
      unlisted.map((id) =>
        h(
          "button",
          { title: "Untick it", click: () => mark([id], false) },
          titles.get(id) ?? id,
          " ×",
        )
      ),
    );
  }

  /**
   * One that has been deleted meanwhile leaves the selection. After any other fault it goes by its id.
   * @param {string} id
   */
  async function findTitle(id) {
    try {
      titles.set(id, titleOf(await get(route("measurements", id))));
    } catch (error) {
      if (error instanceof ApiError && error.code === "not_found") mark([id], false);
    }
  }

  return {
    bar,

    /** @param {Result} result */
    tickBox(result) {
      const box = h("input", {
        type: "checkbox",
        "aria-label": `Select ${titleOf(result)}, ${time(result.received_at)}`,
      });
      box.addEventListener("change", () => mark([result.id], box.checked));
      boxes.set(result.id, box);
      return box;
    },

    /** @param {Result[]} results Those that are now on the page. */
    async setListed(results) {
      listed = results;
      for (const result of results) titles.set(result.id, titleOf(result));
      update();
      await Promise.all(selectedIds().filter((id) => !titles.has(id)).map(findTitle));
      update();
      bar.removeAttribute("aria-busy");
    },
  };
}
