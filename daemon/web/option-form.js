// A control for each of a measurement's options, made from the daemon's own table.

/** @import { Control } from "./constants.js" */
/** @import { Options } from "./types.js" */
import constants from "./constants.js";
import { fill, h, note } from "./dom.js";
import { titleWithUnit, withoutNone } from "./figures.js";
import { limitRows } from "./limit-rows.js";
import { entryFor, folded } from "./option-controls.js";

/** @typedef {Record<string, string>} Texts Options by name. An empty one is not given. */

/**
 * @callback Show
 * @param {Texts} values Those that are given.
 * @param {Texts} [assumed] What holds where none is, such as the file's own value. It shows greyed.
 * @returns {void}
 */

const { controls: CONTROLS } = constants.form;

/** The uncertainties stand in the rows of the limits. */
const SHOWN = CONTROLS.filter(({ kind }) => kind !== "uncertainty");

let lastId = 0;

/**
 * Those that have a control and a value, as text.
 * @param {Options} options
 * @returns {Texts}
 */
export function textsOf(options) {
  const given = new Map(Object.entries(options).map(([name, value]) => [folded(name), value]));
  const texts = CONTROLS.map(({ name }) => [name, String(given.get(name) ?? "")]);
  return Object.fromEntries(texts.filter(([, text]) => text));
}

/**
 * Those that differ from their defaults.
 * @param {Texts} values
 * @returns {Texts}
 */
export function unusual(values) {
  return Object.fromEntries(
    Object.entries(values).filter(([name, text]) =>
      text && text !== constants.measure[name].default
    ),
  );
}

/**
 * Blanks for the options that say the same in another unit, and so cannot go with this one.
 * @param {string} name
 */
function withoutRivals(name) {
  const stem = (/** @type {string} */ other) => other.replace(/_(mm|px)$/, "");
  const rivals = CONTROLS.filter((other) => other.name !== name && stem(other.name) === stem(name));
  return Object.fromEntries(rivals.map((rival) => [rival.name, ""]));
}

/**
 * The options that one control sets.
 * @param {Control} control
 */
function optionsOf(control) {
  return control.kind === "limits"
    ? [control, ...CONTROLS.filter(({ kind }) => kind === "uncertainty")]
    : [control];
}

/** @param {Control} control */
function helpOf(control) {
  const help = optionsOf(control).map((option) => `${option.help}.`).join(" ");
  // The rows of limits spare the user their syntax: its examples, and the word none.
  return control.kind === "limits"
    ? help.replace(/, as in .*?(?=\. |\.$)| [^.]* none\./g, "")
    : help;
}

/**
 * @param {Control} control
 * @returns {{inputs: HTMLElement[], read: () => Texts, write: (values: Texts) => void, isPartial?: () => boolean}}
 */
function editorFor(control) {
  if (control.kind === "limits") return limitRows();
  const entry = entryFor(control), { name } = control;
  return {
    ...entry,
    read: () => ({ [name]: entry.read() }),
    write: (values) => entry.write(values[name] ?? ""),
  };
}

/**
 * One control, with its title and its help.
 * @param {Control} control
 * @param {(changes: Texts) => void} change
 */
function optionItem(control, change) {
  const { name, kind } = control, editor = editorFor(control), id = `option-${++lastId}`;
  const inputs = h("div", { class: "inputs" }, editor.inputs), help = helpOf(control);
  const lone = !["set", "limits"].includes(kind) && inputs.querySelector("input, select");
  if (lone) lone.id = id, lone.setAttribute("aria-describedby", `${id}-help`);
  const title = h(
    "label",
    { id: `${id}-title`, for: lone && id, title: help },
    titleWithUnit(name),
  );
  const element = h(
    "div",
    {
      class: "option",
      role: "group",
      "aria-labelledby": title.id,
      "data-option": optionsOf(control).map((option) => option.name).join(" "),
      "data-kind": kind,
    },
    title,
    inputs,
    h("small", { id: `${id}-help`, class: "help" }, help),
  );
  const box = lone instanceof HTMLInputElement && !lone.nextSibling && lone,
    placeholder = box ? box.placeholder : "";
  let known = "", isTyping = false;

  function commit() {
    const values = editor.read();
    isTyping = false;
    if (JSON.stringify(values) === known) return;
    known = JSON.stringify(values);
    change({ ...values[name] && withoutRivals(name), ...values });
  }

  element.addEventListener("input", () => isTyping = true);
  element.addEventListener("change", () => editor.isPartial?.() || commit());
  element.addEventListener("focusout", ({ relatedTarget }) => {
    if (isTyping && !element.contains(/** @type {Node} */ (relatedTarget))) commit();
  });
  return {
    element,
    /** @type {Show} */
    show(values, assumed = {}) {
      if (box) box.placeholder = (values[name] ? "" : assumed[name]) || placeholder;
      if (isTyping) return;
      editor.write(values);
      known = JSON.stringify(editor.read());
    },
  };
}

/**
 * Controls that are made when they are first needed, since some fetch a list.
 * @param {(changes: Texts) => void} change
 */
function optionItems(change) {
  /** @type {Map<Control, ReturnType<typeof optionItem>>} */
  const items = new Map();
  /** @type {Parameters<Show>} */
  let shown = [{}];
  return {
    /** @param {Control} control */
    element(control) {
      const item = items.get(control) ?? optionItem(control, change);
      if (!items.has(control)) items.set(control, item), item.show(...shown);
      return item.element;
    },
    /** @type {Show} */
    show(values, assumed) {
      shown = [values, assumed];
      for (const item of items.values()) item.show(values, assumed);
    },
  };
}

/** @param {string[]} names */
function controlsNamed(names) {
  const owners = names.map((name) =>
    SHOWN.find((control) => optionsOf(control).some((option) => option.name === name))
  );
  return [...new Set(owners)].filter((control) => control !== undefined);
}

/**
 * The controls of some options, and no others.
 * @param {string[]} names
 * @param {(changes: Texts) => void} change
 */
export function someOptions(names, change) {
  const { element, show } = optionItems(change);
  return { element: h("div", { class: "option-grid" }, controlsNamed(names).map(element)), show };
}

/**
 * @param {Control} control
 * @param {string} sought
 */
function matches(control, sought) {
  const { name, group, words } = control;
  const text = [name, titleWithUnit(name), group, helpOf(control), ...words].join(" ")
    .toLowerCase();
  return sought.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

/**
 * What is set among some controls, for the heading that may hide them.
 * @param {Control[]} controls
 * @param {Texts} values
 */
function setText(controls, values) {
  const set = unusual(values);
  return controls.flatMap(optionsOf).filter(({ name }) => set[name])
    .map(({ name }) => `${titleWithUnit(name)}: ${withoutNone(set[name]) || "none"}`).join(" · ");
}

/**
 * Every option: some at the top, the others in their groups, and a box to search them all. It holds
 * no values of its own. It reports the user's changes, and shows what it is told is in force.
 * @param {string[]} first The options at the top.
 * @param {(changes: Texts) => void} change
 * @param {boolean} isCompact The help of those at the top, and the list of groups, start hidden.
 */
export function optionForm(first, change, isCompact) {
  const items = optionItems(change), top = controlsNamed(first);
  const search = h("input", {
    type: "search",
    name: "find-option",
    placeholder: "Find an option",
    "aria-label": "Find an option",
    input: arrange,
  });
  const topGrid = h("div", { class: "option-grid first" }),
    found = h("div", { class: "option-grid" });
  const others = SHOWN.filter((control) => !top.includes(control));
  const groups = [...new Set(others.map(({ group }) => group))].map((title) => {
    const controls = others.filter(({ group }) => group === title),
      set = h("span", { class: "set" }),
      grid = h("div", { class: "option-grid" });
    const details = h("details", {}, h("summary", {}, title, set), grid);
    const furnish = () => details.open && fill(grid, controls.map(items.element));
    details.addEventListener("toggle", furnish);
    return { controls, set, details, furnish };
  });
  const allSet = h("span", { class: "set" }), groupList = groups.map(({ details }) => details);
  const unsought = h(
    "div",
    {},
    topGrid,
    isCompact ? h("details", {}, h("summary", {}, "More options", allSet), groupList) : groupList,
  );

  function arrange() {
    const sought = search.value.trim();
    unsought.hidden = Boolean(sought);
    found.hidden = !sought;
    if (sought) {
      const hits = SHOWN.filter((control) => matches(control, sought));
      fill(found, hits.length ? hits.map(items.element) : note("No option has those words."));
    } else {
      fill(topGrid, top.map(items.element));
      for (const { furnish } of groups) furnish();
    }
  }

  arrange();
  const helpBox = h("input", { type: "checkbox", class: "with-help", checked: !isCompact });
  return {
    element: h(
      "div",
      { class: "options" },
      h("div", { class: "controls" }, search, h("label", {}, helpBox, "Help")),
      found,
      unsought,
    ),
    /** @type {Show} */
    show(values, assumed) {
      items.show(values, assumed);
      fill(allSet, setText(others, values));
      for (const { controls, set } of groups) fill(set, setText(controls, values));
    },
  };
}

/** Makes the control that is being typed in report its text, which a dropped file would not. */
export function finishTyping() {
  const input = document.activeElement;
  if (input instanceof HTMLElement && input.closest(".option")) input.blur();
}
