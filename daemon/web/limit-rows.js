// The options `limits` and `uncertainty`, as one row for each limit.

/** @import { Texts } from "./option-form.js" */
import constants from "./constants.js";
import { fill, h, numberIn, numberInput, select } from "./dom.js";
import { describe, withoutNone } from "./figures.js";
import { folded, pick } from "./option-controls.js";
import { termTitle } from "./terms.js";

/**
 * @typedef {object} Line
 * @property {string} figure Its path, with any position.
 * @property {string} relation It begins with "abs" for a limit on the magnitude, and is empty for none.
 * @property {string} bound With any unit.
 * @property {string} uncertainty With any unit.
 */

const HEIGHT_UNITS = ["nm", "waves", "fringes"];

/** @type {[string, string][]} */
const RELATIONS = [
  ["<", "<"],
  ["<=", "≤"],
  [">", ">"],
  [">=", "≥"],
  ["abs<", "|x| <"],
  ["abs<=", "|x| ≤"],
  ["abs>", "|x| >"],
  ["abs>=", "|x| ≥"],
  ["", "as callout"],
];

/** @type {[string, string][]} The figures under `surface` may be of a wavefront, so they lose that word. */
const FIGURES = constants.form.figures.map(({ path }) => [
  path,
  describe(path.replace(/^surface\.|\[\]/, "")).name,
]);

/**
 * A decimal comma stays in its number, which the daemon then refuses as it was typed.
 * @param {string} option
 */
function itemsOf(option) {
  return withoutNone(option).toLowerCase().replaceAll(" ", "").split(/,(?!\d)/).filter(Boolean);
}

/**
 * The daemon also reads a unit in the figure's name, and λ/10. Here the unit follows the number.
 * @param {string} figure
 * @param {string} amount
 * @returns {[figure: string, amount: string]}
 */
function respelt(figure, amount) {
  const inName = /_(um|waves|fringes)\b/, unit = figure.match(inName)?.[1] ?? "";
  const number = amount.replace(/^(-?)(?:λ|lambda)(\/.*)/, "$11$2waves");
  return [figure.replace(inName, "_nm"), /[\d.]$/.test(number) ? number + unit : number];
}

/**
 * A figure that has an uncertainty and no limit, as when a callout limits it, has a line too.
 * @param {Texts} values
 * @returns {Line[]}
 */
function linesOf({ limits, uncertainty }) {
  const stated = new Map(
    itemsOf(uncertainty).map((item) => {
      const [figure, amount = ""] = item.split(":");
      return respelt(figure, amount);
    }),
  );
  const limited = itemsOf(limits).map((item) => {
    const [, abs, name, relation, amount] = item.match(/^(abs\()?([^<>)]*)\)?([<>]?=?)(.*)/) ?? [];
    const [figure, bound] = respelt(name, amount);
    return { figure, relation: (abs ? "abs" : "") + relation, bound };
  });
  const others = [...stated.keys()].filter((name) => !limited.some(({ figure }) => figure === name))
    .map((figure) => ({ figure, relation: "", bound: "" }));
  return [...limited, ...others]
    .map((line) => ({ ...line, uncertainty: stated.get(line.figure) ?? "" }));
}

/**
 * A limit that lacks its number is sent all the same, and refused, or a part could pass without it.
 * @param {Line[]} lines
 */
function optionsOf(lines) {
  const limits = lines.filter(({ relation }) => relation)
    .map(({ figure, relation, bound }) =>
      (relation.startsWith("abs") ? `abs(${figure})${relation.slice(3)}` : figure + relation) +
      bound
    );
  const stated = lines.filter(({ uncertainty }) => uncertainty)
    .map(({ figure, uncertainty }) => `${figure}:${uncertainty}`);
  return { limits: limits.join(), uncertainty: [...new Set(stated)].join() };
}

/**
 * A number and its unit, which only a height lets one choose.
 * @param {string} name
 * @param {string} label
 */
function amountEntry(name, label) {
  const number = numberInput(name, label, label), unit = select(`${name}-unit`, HEIGHT_UNITS, "nm");
  const fixedUnit = h("span", { class: "note" });
  unit.ariaLabel = `${label}'s unit`;

  /** @param {string} text */
  function write(text) {
    const word = unit.hidden ? "" : text.match(/[a-zµμλ]*$/i)?.[0] ?? "";
    number.value = text.slice(0, text.length - word.length).trim();
    pick(unit, word.toLowerCase() || "nm");
  }

  // A unit that is typed after the number wins, so the list must not go on showing another.
  number.addEventListener(
    "change",
    () => /\p{L}$/u.test(numberIn(number)) && write(numberIn(number)),
  );
  return {
    write,
    element: h("span", { class: "amount" }, number, unit, fixedUnit),
    read() {
      const text = numberIn(number), isBare = /^[-+\d.,e/ ]+$/i.test(text);
      return isBare && unit.value !== "nm" ? text + unit.value : text;
    },
    setUnit(/** @type {string} */ own) {
      unit.hidden = own !== "nm";
      if (unit.hidden) unit.value = "nm";
      fill(fixedUnit, unit.hidden && own);
    },
  };
}

/**
 * A position in a list. One among the coefficients can be chosen by its term's name.
 * @param {string} given
 */
function positionEntry(given) {
  const number = numberInput("position", "Position in the list, from 0", "From 0");
  const names = select("term", [], "", (chosen) => (number.value = chosen, fit()));
  names.ariaLabel = "Term";
  number.value = given;
  let figure = "";

  function fit() {
    names.hidden = !figure.startsWith("fit.coefficients") || names.length === 1;
    number.hidden = !figure.includes("[]") || (!names.hidden && names.value !== "");
  }

  return {
    inputs: [names, number],
    read: () => numberIn(number),
    /** @param {string} path */
    setFigure: (path) => (figure = path, fit()),
    /** @param {string} basis A stored one has no names. */
    setBasis(basis) {
      const [, terms = []] =
        Object.entries(constants.form.terms).find(([name]) => folded(name) === folded(basis)) ?? [];
      const named = terms.map((term, value) => h("option", { value }, termTitle(term)));
      fill(names, h("option", { value: "" }, "Term…"), named);
      names.value = named.find(({ value }) => value === numberIn(number))?.value ?? "";
      fit();
    },
  };
}

/**
 * @param {Line} line
 * @param {() => void} remove
 */
function limitRow(line, remove) {
  const figure = select("figure", FIGURES, ""), relation = select("relation", RELATIONS, "");
  const position = positionEntry(line.figure.match(/\[(\d+)\]/)?.[1] ?? ""),
    bound = amountEntry("bound", "Limit"),
    uncertainty = amountEntry("uncertainty", "Uncertainty");
  figure.ariaLabel = "Figure";
  relation.ariaLabel = "Relation";

  function fit() {
    const { unit } = describe(figure.value.replace("[]", ""));
    position.setFigure(figure.value);
    bound.element.hidden = !relation.value;
    bound.setUnit(unit);
    uncertainty.setUnit(unit);
  }

  pick(figure, line.figure.replace(/\[\d+\]/, "[]"));
  pick(relation, line.relation);
  fit();
  bound.write(line.bound);
  uncertainty.write(line.uncertainty);
  relation.addEventListener("change", fit);
  figure.addEventListener("change", () => {
    const signed = constants.form.figures.find(({ path }) => path === figure.value)?.has_sign;
    if (signed && relation.value.startsWith("<")) relation.value = `abs${relation.value}`;
    fit();
  });
  return {
    uncertainty,
    position,
    element: h(
      "li",
      {},
      h("span", { class: "amount" }, figure, position.inputs, relation),
      bound.element,
      h(
        "span",
        { class: "amount" },
        "±",
        uncertainty.element,
        h("button", { type: "button", "aria-label": "Remove the limit", click: remove }, "✕"),
      ),
    ),
    /** @returns {Line} */
    read: () => ({
      figure: figure.value.replace("[]", `[${position.read()}]`),
      relation: relation.value,
      bound: bound.read(),
      uncertainty: uncertainty.read(),
    }),
  };
}

/** It reads and writes both options at once. */
export function limitRows() {
  /** @type {Set<ReturnType<typeof limitRow>>} */
  const rows = new Set();
  const list = h("ul", { class: "limit-rows" });
  const read = () => optionsOf([...rows].map((row) => row.read()));
  const usualBasis = constants.measure.basis.default ?? "";
  let basis = usualBasis;

  /** @param {Line} line */
  function add(line) {
    const row = limitRow(line, () => {
      rows.delete(row);
      row.element.remove();
      list.dispatchEvent(new Event("change", { bubbles: true }));
    });
    // A figure has one uncertainty, however many limits it has.
    row.uncertainty.element.addEventListener("change", () => {
      const { figure, uncertainty } = row.read();
      for (const other of rows) {
        if (other !== row && other.read().figure === figure) other.uncertainty.write(uncertainty);
      }
    });
    row.position.setBasis(basis);
    rows.add(row);
    return list.appendChild(row.element);
  }

  const more = h("button", {
    type: "button",
    click() {
      add({ figure: FIGURES[0][0], relation: "<", bound: "", uncertainty: "" })
        .querySelector("select")?.focus();
      list.dispatchEvent(new Event("input", { bubbles: true }));
    },
  }, "Add a limit");
  return {
    inputs: [list, more],
    read,
    /** The row that the user is in has yet to get its number. */
    isPartial: () =>
      [...rows].some((row) =>
        row.element.contains(document.activeElement) && row.read().relation && !row.read().bound
      ),
    /** @param {Texts} values */
    write(values) {
      const lines = linesOf(values);
      basis = values.basis || usualBasis;
      if (JSON.stringify(optionsOf(lines)) !== JSON.stringify(read())) {
        rows.clear();
        fill(list);
        return lines.forEach(add);
      }
      // The rows stay, so that the user keeps their place in them.
      for (const row of rows) {
        const { figure, uncertainty } = row.read();
        const stated = lines.find((line) => line.figure === figure)?.uncertainty;
        if (stated && !uncertainty) row.uncertainty.write(stated);
        row.position.setBasis(basis);
      }
    },
  };
}
