// The options `limits` and `uncertainty`, as one row for each limit.

/** @import { Texts } from "./option-form.js" */
import constants from "./constants.js";
import { fill, h, select } from "./dom.js";
import { describe, withoutNone } from "./figures.js";
import { numberIn, numberInput, pick } from "./option-controls.js";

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

/** @param {Line[]} lines */
function optionsOf(lines) {
  const limits = lines.filter(({ relation, bound }) => relation && bound)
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
  return {
    number,
    element: h("span", { class: "amount" }, number, unit, fixedUnit),
    read() {
      const text = numberIn(number), isBare = /^[-+\d.,e/ ]+$/i.test(text);
      return isBare && unit.value !== "nm" ? text + unit.value : text;
    },
    write(/** @type {string} */ text) {
      const [, digits, word] = text.match(/^(.*?)([a-zµμλ]*)$/) ?? [];
      number.value = digits;
      pick(unit, word || "nm");
    },
    setUnit(/** @type {string} */ own) {
      unit.hidden = own !== "nm";
      if (unit.hidden) unit.value = "nm";
      fill(fixedUnit, unit.hidden && own);
    },
  };
}

/**
 * @param {Line} line
 * @param {() => void} remove
 */
function limitRow(line, remove) {
  const figure = select("figure", FIGURES, ""), relation = select("relation", RELATIONS, "");
  const position = numberInput("position", "Position in the list, from 0", "From 0"),
    bound = amountEntry("bound", "Limit"),
    uncertainty = amountEntry("uncertainty", "Uncertainty");
  figure.ariaLabel = "Figure";
  relation.ariaLabel = "Relation";

  function fit() {
    const { unit } = describe(figure.value.replace("[]", ""));
    position.hidden = !figure.value.includes("[]");
    bound.element.hidden = !relation.value;
    bound.setUnit(unit);
    uncertainty.setUnit(unit);
  }

  pick(figure, line.figure.replace(/\[\d+\]/, "[]"));
  pick(relation, line.relation);
  position.value = line.figure.match(/\[(\d+)\]/)?.[1] ?? "";
  bound.write(line.bound);
  uncertainty.write(line.uncertainty);
  fit();
  relation.addEventListener("change", fit);
  figure.addEventListener("change", () => {
    const signed = constants.form.figures.find(({ path }) => path === figure.value)?.has_sign;
    if (signed && relation.value.startsWith("<")) relation.value = `abs${relation.value}`;
    fit();
  });
  return {
    uncertainty,
    element: h(
      "li",
      {},
      h("span", { class: "amount" }, figure, position, relation),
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
      figure: figure.value.replace("[]", `[${numberIn(position)}]`),
      relation: relation.value,
      bound: bound.read(),
      uncertainty: uncertainty.read(),
    }),
  };
}

/** It reads and writes both options at once. A row with no number is no limit. */
export function limitRows() {
  /** @type {Set<ReturnType<typeof limitRow>>} */
  const rows = new Set();
  const list = h("ul", { class: "limit-rows" });
  const read = () => optionsOf([...rows].map((row) => row.read()));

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
    rows.add(row);
    return list.appendChild(row.element);
  }

  const more = h("button", {
    type: "button",
    click: () =>
      add({ figure: FIGURES[0][0], relation: "<", bound: "", uncertainty: "" })
        .querySelector("select")?.focus(),
  }, "Add a limit");
  return {
    inputs: [list, more],
    read,
    /** @param {Texts} values */
    write(values) {
      const lines = linesOf(values);
      if (JSON.stringify(optionsOf(lines)) === JSON.stringify(read())) return; // blank rows stay
      rows.clear();
      fill(list);
      lines.forEach(add);
    },
  };
}
