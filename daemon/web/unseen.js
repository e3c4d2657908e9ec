// The wall skips results to keep up. This names a failed part that was among them.

/** @import { HistoryPage, Result } from "./types.js" */
import { link } from "./address.js";
import { get, route } from "./api.js";
import { fill, h } from "./dom.js";
import { time, titleOf } from "./format.js";
import { problem } from "./tasks.js";

/** @param {string} source */
export function unseenFailures(source) {
  const notice = h("div", { role: "status" }), trouble = h("div");
  /** @type {number | undefined} */
  let checkedSeq;

  /** @param {Result} failure */
  function tell(failure) {
    fill(
      notice,
      h(
        "p",
        { class: "unseen" },
        h(
          "span",
          {},
          "✕ Failed, and not shown: ",
          h("a", { href: link("measurement", failure.id) }, titleOf(failure)),
          `, ${time(failure.received_at)}`,
        ),
        h(
          "a",
          { class: "button", href: link("history", "", { source, verdict: "fail" }) },
          "All failures",
        ),
        h("button", { click: () => fill(notice) }, "Dismiss"),
      ),
    );
  }

  /**
   * @param {number} after
   * @param {number} before
   */
  async function lookBetween(after, before) {
    /** @type {HistoryPage} */
    const page = await get(route("measurements"), { source, verdict: "fail", before, limit: 1 });
    page.measurements.filter(({ seq }) => Number(seq) > after).forEach(tell);
  }

  return {
    element: h("div", { id: "notices" }, notice, trouble),

    /**
     * Only the first call counts, so what came while the page was cut off is looked through too.
     * @param {Result[]} stored Oldest first.
     */
    startAfter(stored) {
      checkedSeq ??= stored.at(-1)?.seq ?? 0;
    },

    /** @param {Result} shown */
    async checkUpTo({ seq }) {
      if (!seq || seq <= (checkedSeq ??= seq)) return;
      try {
        if (seq > checkedSeq + 1) await lookBetween(checkedSeq, seq);
        checkedSeq = seq;
        fill(trouble);
      } catch (error) {
        fill(trouble, problem(error));
      }
    },
  };
}
