// The control for each kind of option. It reads and writes the text that the daemon takes, and
// leaves it to the daemon to say what is wrong with that.

/** @import { Control } from "./constants.js" */
import { fill, h, numberIn, numberInput, select } from "./dom.js";
import { titleWithUnit, withoutNone } from "./figures.js";
import { storedChoices } from "./stored.js";
import { problem } from "./tasks.js";

/**
 * @typedef {object} Entry
 * @property {HTMLElement[]} inputs
 * @property {() => string} read Empty when the option is not given.
 * @property {(text: string) => void} write
 * @property {() => boolean} [isPartial] Some of its numbers have yet to be typed.
 */

/**
 * The daemon ignores letter case in names and keywords, and takes - for _.
 * @param {string} word
 */
export function folded(word) {
  return word.toLowerCase().replaceAll("-", "_");
}

/**
 * The word that the daemon would take a text for, or else the text.
 * @param {string} text
 * @param {string[]} words
 */
function asWord(text, words) {
  return words.find((word) => folded(word) === folded(text)) ?? text;
}

/**
 * Shows a value even if the list lacks it, since it is in force all the same.
 * @param {HTMLSelectElement} list
 * @param {string} value
 */
export function pick(list, value) {
  if (![...list.options].some((option) => option.value === value)) {
    list.append(h("option", { value }, value));
  }
  list.value = value;
}

/** @param {Control} control @returns {Entry} */
function textEntry({ name, takes }) {
  const input = h("input", {
    name,
    spellcheck: "false",
    placeholder: takes.includes("UTF-8") ? null : takes.replace(/^.*(none, or|as in) /, ""),
  });
  return {
    inputs: [input],
    read: () => input.value.trim(),
    // A part may be called "none", but in the other options that word only clears.
    write: (text) => input.value = takes.startsWith("none") ? withoutNone(text) : text,
  };
}

/** @param {Control} control @returns {Entry} */
function booleanEntry({ name, default: usual }) {
  const box = h("input", { name, type: "checkbox" });
  return {
    inputs: [box],
    read: () => String(box.checked),
    write: (text) => box.checked = /^(true|yes|on|1)$/i.test(text || String(usual)),
  };
}

/**
 * @param {Control} control
 * @param {string} blank What it is to choose nothing, for an option with no default.
 */
function keywordEntry({ name, words, default: usual }, blank = "Not given") {
  /** @type {[string, string][]} */
  const choices = words.map((word) => [word, word === "um" ? "µm" : word]);
  const list = select(name, usual ? choices : [["", blank], ...choices], "");
  return {
    inputs: [list],
    read: () => list.value,
    write: (/** @type {string} */ text) => pick(list, asWord(text || (usual ?? ""), words)),
  };
}

/** @param {Control} control @returns {Entry} */
function storedEntry(control) {
  const entry = keywordEntry(control, "None"), [list] = entry.inputs, trouble = h("div");
  list.setAttribute("aria-busy", "true");
  storedChoices(control.name).then((choices) => {
    const { value } = list, known = new Set(choices.map(([name]) => name));
    for (const option of [...list.options]) if (known.has(option.value)) option.remove();
    list.append(...choices.map(([value, label]) => h("option", { value }, label)));
    list.value = value;
  }, (error) => fill(trouble, problem(error))).finally(() => list.removeAttribute("aria-busy"));
  return { ...entry, inputs: [list, trouble] };
}

/** @param {Control} control @returns {Entry} */
function setEntry({ name, words, default: usual }) {
  const element = h("div", { class: "boxes" });
  /** @type {Map<string, HTMLInputElement>} */
  const boxes = new Map();
  const add = (/** @type {string} */ word) => {
    const box = h("input", { name, type: "checkbox", value: word });
    boxes.set(word, box);
    element.append(h("label", {}, box, word.replaceAll("_", " ")));
  };
  words.forEach(add);
  return {
    inputs: [element],
    read: () =>
      [...boxes.keys()].filter((word) => boxes.get(word)?.checked).join() || (usual ? "none" : ""),
    write(text) {
      const given = (text || (usual ?? "")).split(/[, ]/).map((word) => asWord(word, words));
      given.filter((word) => withoutNone(word) && !boxes.has(word)).forEach(add);
      for (const [word, box] of boxes) box.checked = given.includes(word);
    },
  };
}

/**
 * A cell for each number. Where the option has other forms too, a list chooses among them.
 * @param {Control} control
 * @returns {Entry}
 */
function numbersEntry({ name, words, lists, default: usual, takes }) {
  const forms = lists.map((list) => {
    const labels = list.split(","), isLone = labels.length === 1;
    const cells = labels.map((label) =>
      numberInput(name, isLone ? titleWithUnit(name) : label, isLone ? usual : label)
    );
    const title = labels.length > 4 ? `${labels.length} numbers` : labels.join(", ");
    return { list, cells, title, element: h("div", { class: "cells", title: takes }, cells) };
  });
  /** @type {[string, string][]} */
  const titles = forms.map(({ list, title }) => [list, title]);
  const kind = select(
    `${name}-form`,
    [...usual ? [] : [/** @type {[string, string]} */ (["", "Not given"])], ...words, ...titles],
    "",
    showForm,
  );
  const hasChoice = words.length + forms.length > 1;
  const chosen = () => hasChoice ? forms.find(({ list }) => list === kind.value) : forms[0];

  function showForm() {
    for (const form of forms) form.element.hidden = form !== chosen();
  }

  return {
    inputs: [...hasChoice ? [kind] : [], ...forms.map(({ element }) => element)],
    read() {
      const numbers = chosen()?.cells.map(numberIn);
      if (!numbers) return kind.value;
      // Decimal commas must not pass for the list's own, which would move digits to other cells.
      const separator = numbers.some((text) => text.includes(",")) ? ";" : ",";
      return numbers.some(Boolean) ? numbers.join(separator) : "";
    },
    write(given) {
      const text = asWord(given || (hasChoice && usual) || "", words),
        numbers = words.includes(text) || !withoutNone(text)
          ? []
          : text.split(text.includes(";") ? ";" : ",");
      const form = forms.find(({ cells }) => cells.length === numbers.length) ?? forms[0];
      for (const { cells } of forms) {
        // The last cell takes any that are left over, so that nothing in force is hidden.
        cells.forEach((cell, i) => {
          const own = numbers.slice(i, i + 1 < cells.length ? i + 1 : undefined);
          cell.value = cells === form.cells ? own.join() : "";
        });
      }
      kind.value = numbers.length ? form.list : words.includes(text) ? text : "";
      showForm();
    },
    isPartial() {
      const cells = chosen()?.cells ?? [], typed = cells.filter(numberIn).length;
      return typed < cells.length && (typed > 0 || hasChoice);
    },
  };
}

/** @type {Record<string, (control: Control) => Entry>} */
const ENTRIES = {
  text: textEntry,
  boolean: booleanEntry,
  keyword: keywordEntry,
  stored: storedEntry,
  set: setEntry,
  numbers: numbersEntry,
};

/** @param {Control} control */
export function entryFor(control) {
  return ENTRIES[control.kind](control);
}
