// The measurements of a lot that count, as its certificate lists them.

/** @import { HistoryPage, Options, Outcome, Result } from "./types.js" */
import { get, route } from "./api.js";
import { ancestorsOf, dateOf } from "./certificate.js";
import { outcomeOf } from "./figures.js";

const PAGE_LENGTH = 500;

/** @typedef {Outcome | "unjudged" | "unmeasured"} Standing */

/** @type {Record<Standing, {title: string, said: string}>} */
export const STANDINGS = {
  pass: { title: "Passed", said: "passed" },
  fail: { title: "Failed", said: "failed" },
  undecided: { title: "Undecided", said: "undecided" },
  unjudged: { title: "Not judged", said: "not judged" },
  unmeasured: { title: "Not measured", said: "not measured" },
};

/**
 * One measurement of one part.
 * @typedef {object} Entry
 * @property {Result} result
 * @property {Pick<Result, "surface" | "verdict" | "warnings">} piece The result, or with parts=each one of its parts.
 * @property {string} name
 * @property {Standing} standing
 * @property {ReturnType<typeof dateOf>} date
 * @property {{standing: Standing, part: string | null}[]} earlier The analyses of its frame that it replaced, oldest first.
 * @property {number} turn Which measurement of its part it is, from 1.
 * @property {number} turns
 */

/**
 * @param {Result} result
 * @param {Entry["piece"]} piece
 * @returns {Standing}
 */
export function standingOf(result, { verdict } = result) {
  return result.error ? "unmeasured" : verdict ? outcomeOf(verdict) : "unjudged";
}

/**
 * Every page of the history, oldest first.
 * @param {Options} filters
 * @param {AbortSignal} signal
 */
async function wholeHistory(filters, signal) {
  /** @type {Result[]} */
  const results = [];
  for (let after = /** @type {number | null} */ (0); after !== null;) {
    /** @type {HistoryPage} */
    const page = await get(route("measurements"), { ...filters, after, limit: PAGE_LENGTH });
    signal.throwIfAborted();
    results.push(...page.measurements);
    after = page.next;
  }
  return results;
}

/**
 * The results that the daemon counts, and those that it has replaced. A re-analysis that came
 * between two pages could stand beside its parent, so the lot is then read again.
 * @param {string} lot
 * @param {AbortSignal} signal
 */
async function readLot(lot, signal) {
  for (;;) {
    const all = await wholeHistory({ lot }, signal),
      known = new Map(all.map((result) => [result.id, result]));
    const current = await wholeHistory({ lot, current: true }, signal),
      ids = new Set(current.map(({ id }) => id));
    if (current.every(({ id, reanalysis_of }) => known.has(id) || !reanalysis_of)) {
      const replaced = all.filter(({ id, error, reanalysis_of }) =>
        !ids.has(id) && !(error && reanalysis_of)
      );
      return { known, current, replaced };
    }
  }
}

/**
 * @template T
 * @param {Map<string, T[]>} groups
 * @param {string} key
 * @param {T} item
 */
function addTo(groups, key, item) {
  const group = groups.get(key) ?? [];
  group.push(item);
  groups.set(key, group);
}

/**
 * The id of the first analysis of its frame. An earlier flatd did not note it, so for its results
 * this is the nearest to the first that is known.
 * @param {Result} result
 * @param {Result[]} ancestors
 */
function frameOf(result, ancestors) {
  const first = ancestors.at(-1) ?? result;
  return result.original ?? first.reanalysis_of ?? first.id;
}

/**
 * The entries are in the order of their parts' names, and each part's in the order of measuring.
 * `withdrawn` has the results that were replaced by none in this lot.
 * @param {string} lot
 * @param {AbortSignal} signal
 * @returns {Promise<{entries: Entry[], withdrawn: Result[]}>}
 */
export async function lotEntries(lot, signal) {
  const { known, current, replaced } = await readLot(lot, signal);
  /** @type {Map<string, Result[]>} */
  const replacedByFrame = new Map();
  for (const result of replaced) {
    addTo(replacedByFrame, frameOf(result, await ancestorsOf(result, known)), result);
  }

  /** @type {Map<string, (Omit<Entry, "turn" | "turns"> & {place: number})[]>} */
  const parts = new Map();
  for (const result of current) {
    const ancestors = await ancestorsOf(result, known), frame = frameOf(result, ancestors);
    const earlier = [...new Set([...ancestors, ...replacedByFrame.get(frame) ?? []])].sort((a, b) =>
      Number(a.seq) - Number(b.seq)
    );
    replacedByFrame.delete(frame);
    (result.parts ?? [result]).forEach((piece, i) => {
      const name = (result.part ?? "No name") + (result.parts ? `, no. ${i + 1}` : "");
      addTo(parts, JSON.stringify([result.part, result.parts && i, !result.part && result.id]), {
        result,
        piece,
        name,
        standing: standingOf(result, piece),
        date: dateOf(result, ancestors),
        earlier: earlier.map((one) => ({
          standing: standingOf(one, result.parts && one.parts?.[i]),
          part: one.part,
        })),
        place: ancestors.at(-1)?.seq ?? Number(result.seq),
      });
    });
  }
  const { compare } = new Intl.Collator("en", { numeric: true });
  const entries = [...parts.values()].sort(([a], [b]) => compare(a.name, b.name)).flatMap((own) =>
    own.sort((a, b) => a.place - b.place).map((entry, i) => ({
      ...entry,
      turn: i + 1,
      turns: own.length,
    }))
  );
  return {
    entries,
    withdrawn: [...replacedByFrame.values()].map((results) => results[results.length - 1]),
  };
}
