// The conventions under which a measurement gives another program's table of coefficients.

/** @import { Options, PageContext, Result } from "./types.js" */
import { link } from "./address.js";
import { request, route } from "./api.js";
import { card, facts, field, fill, form, h, heading, note } from "./dom.js";
import { figure, titleOf } from "./format.js";
import { doneResult, provenance } from "./measurement.js";
import { FRAME_GONE, show } from "./tasks.js";

/**
 * @typedef {object} Match
 * @property {Options} options
 * @property {string} unit
 * @property {string} quantity
 * @property {number} unit_nm
 * @property {number} first_term
 * @property {number} rms_error_nm
 * @property {boolean} exact
 * @property {string[]} not_compared
 * @property {string[]} undetermined
 */

/** @typedef {{message: string, coefficients: (number | null)[], matches: Match[], nearest?: Match}} Matches */

/**
 * @param {string} title
 * @param {Result} result
 * @param {Match} match
 */
function matchCard(title, { id, options: own }, match) {
  const { options, unit_nm } = match, isNegated = options.invert !== own.invert || unit_nm < 0;
  const settings = Object.entries(options).map(([name, value]) => `${name}=${value}`);
  const turns = [
    options.flip !== "none" && options.flip && `flipped ${options.flip}`,
    Number(options.rotate_deg) && `turned ${options.rotate_deg}° counter-clockwise`,
  ];
  return card(
    title,
    facts([
      ["Ordering", `${options.basis}, from term ${match.first_term}`],
      ["Terms fitted", String(options.terms)],
      ["Scale", `unit ${options.normalization === "rms" ? "RMS" : "peak"}`],
      ["Unit", `${match.unit} of ${match.quantity}`],
      ["An entry of 1 is", `${figure(unit_nm, 6)} nm`],
      ["Sign", isNegated ? "opposite to this measurement's" : "as this measurement's"],
      ["The map is", turns.filter(Boolean).join(", then ") || "neither flipped nor turned"],
      [
        "Differs by",
        `${figure(match.rms_error_nm, 3)} nm RMS${match.exact ? ", its rounding" : ""}`,
      ],
      ["Fits only without", match.not_compared.join(", ")],
      ["Others would do for", match.undetermined.join(", ")],
    ]),
    h("pre", {}, settings.join(" ")),
    h(
      "div",
      { class: "controls" },
      h(
        "a",
        { class: "button", href: link("measurement", id, { more: settings.join("&") }) },
        "Open as a trial",
      ),
    ),
  );
}

/**
 * A table that was misread fits nothing, and only its owner can see that.
 * @param {Result} result
 * @param {Matches} answer
 */
function answerCards(result, { message, coefficients, matches, nearest }) {
  const entries = coefficients.map((value) => value ?? "none");
  return [
    card(
      message,
      note(`The table was read as ${entries.length} terms:`),
      h("pre", { id: "entries" }, entries.join("  ")),
    ),
    ...matches.map((match, i) =>
      matchCard(matches.length > 1 ? `Convention ${i + 1}` : "The convention", result, match)
    ),
    nearest && matchCard("The nearest, which does not fit", result, nearest),
  ];
}

/** @param {PageContext} context */
export async function matchPage(context) {
  const result = await doneResult(context.name, context), { id } = result;
  const answer = h("div", { id: "matches" }), stored = `flatd-table-${id}`;
  const text = h("textarea", { name: "text", rows: 16, required: true, spellcheck: "false" });
  const button = h("button", { class: "primary" }, "Find the convention");

  async function find() {
    if (button.disabled) return;
    button.disabled = true;
    fill(answer, card("", note("Trying each convention…"), h("progress")));
    await show(answer, async () => {
      const response = await request(route("measurements", id, "match"), {}, {
        method: "POST",
        body: JSON.stringify({ text: text.value }),
        signal: context.signal, // the daemon stops once the user has left
      });
      sessionStorage.setItem(stored, text.value); // for the way back from a trial
      return answerCards(result, await response.json());
    });
    button.disabled = false;
  }

  const table = form(find, field("The other program's table", text), button);
  fill(
    context.main,
    heading(
      "Match",
      h("a", { class: "name", href: link("measurement", id) }, titleOf(result)),
      provenance(result),
    ),
    h(
      "div",
      { class: "halves match" },
      card(
        "",
        h(
          "p",
          {},
          "Paste the Zernike coefficients that another program gave for this same file: nine " +
            "terms or more, with every digit. Names, indices and headings may stay. Nothing is stored.",
        ),
        result.frame === "gone" ? note(FRAME_GONE) : table,
      ),
      answer,
    ),
  );
  text.value = sessionStorage.getItem(stored) ?? "";
  if (text.value && result.frame !== "gone") await find();
}
