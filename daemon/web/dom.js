// Building elements. Text only ever becomes a text node, so nothing that a user typed can be markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: never) => unknown)>} Attributes */

/** @param {(Child | Child[])[]} children */
function nodes(children) {
  return /** @type {(Node | string)[]} */ (children.flat().filter(Boolean));
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes A function listens for the event of its name.
 * @param {(Child | Child[])[]} children
 */
function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name, /** @type {EventListener} */ (value));
    } else if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  element.append(...nodes(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return dress(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {Element} element
 * @param {(Child | Child[])[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
}

/**
 * @param {string} title
 * @param {(Child | Child[])[]} children
 */
export function card(title, ...children) {
  return h("section", { class: "card" }, title && h("h2", {}, title), ...children);
}

/**
 * @param {string} title
 * @param {(Child | Child[])[]} beside
 */
export function heading(title, ...beside) {
  document.title = `${title} · flatd`;
  return h("div", { class: "heading" }, h("h1", {}, title), ...beside);
}

/** @param {(Child | Child[])[]} children */
export function note(...children) {
  return h("p", { class: "note" }, ...children);
}

/**
 * @param {string[]} headings One that starts with ">" is of numbers, and is set to the right.
 * @param {(Child | Child[])[][]} rows
 */
export function table(headings, rows) {
  const kind = (/** @type {number} */ i) => headings[i].startsWith(">") && "number";
  const head = headings.map((text, i) =>
    h("th", { scope: "col", class: kind(i) }, text.replace(/^>/, ""))
  );
  const body = rows.map((row) =>
    h("tr", {}, row.map((cell, i) => h("td", { class: kind(i) }, cell)))
  );
  return h(
    "div",
    { class: "scrolls" },
    h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)),
  );
}

/** @param {[string, Child][]} pairs Those without a value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return h(
    "dl",
    {},
    known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
  return h("label", { class: "field" }, h("span", {}, label), control);
}

/**
 * @param {string} name
 * @param {(string | [string, string])[]} choices A value, or a value and its label.
 * @param {string} chosen
 * @param {(value: string) => unknown} [onChange]
 */
export function select(name, choices, chosen, onChange) {
  const options = choices.map((choice) => {
    const [value, label] = Array.isArray(choice) ? choice : [choice, choice];
    return h("option", { value, selected: value === chosen }, label);
  });
  const element = h("select", { name }, options);
  element.addEventListener("change", () => onChange?.(element.value));
  return element;
}

/**
 * It is not of type number, which would silently read 0,5 as 5.
 * @param {string} name
 * @param {string | null} label Unless its field has one.
 * @param {string | null} placeholder
 */
export function numberInput(name, label = null, placeholder = null) {
  return h("input", { name, class: "cell", "aria-label": label, placeholder, autocomplete: "off" });
}

/** @param {HTMLInputElement} input */
export function numberIn(input) {
  return input.value.trim().replaceAll("−", "-");
}

/**
 * @param {(values: Record<string, string>) => unknown} onSubmit
 * @param {(Child | Child[])[]} children
 */
export function form(onSubmit, ...children) {
  const element = h("form", { class: "controls" }, ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    onSubmit(valuesOf(element));
  });
  return element;
}

/** @param {HTMLFormElement} element */
export function valuesOf(element) {
  return Object.fromEntries(
    [...new FormData(element)].map(([name, value]) => [name, String(value)]),
  );
}
