// A page's state lives in its address, so that every view has a link.

/** @import { Options } from "./types.js" */

/** @param {Options} options Those that are empty are left out. */
export function queryText(options) {
  const given = Object.entries(options).filter(([, value]) => (value ?? "") !== "");
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text && `?${text.replaceAll("%2C", ",")}`;
}

/**
 * @param {string} page
 * @param {string} name
 * @param {Options} query
 */
export function link(page, name = "", query = {}) {
  return `#/${page}${name && "/"}${encodeURIComponent(name)}${queryText(query)}`;
}

export function here() {
  const [, page = "", name = "", query = ""] =
    location.hash.match(/^#\/([^/?]*)\/?([^?]*)\??(.*)/) ?? [];
  return {
    page: page || "live",
    name: new URLSearchParams(`name=${name}`).get("name") ?? "",
    query: new URLSearchParams(query),
  };
}

/** @param {Options} changes */
export function changed(changes) {
  const { page, name, query } = here();
  return link(page, name, { ...Object.fromEntries(query), ...changes });
}

/**
 * Changes the address without loading the page again.
 * @param {Options} changes
 */
export function remember(changes) {
  history.replaceState(null, "", changed(changes));
}

/**
 * Options as people type them: name=value, with & or line breaks between.
 * @param {string} text
 * @returns {Options}
 */
export function typedOptions(text) {
  const settings = text.split(/[&\n]/).filter((setting) => setting.trim());
  return Object.fromEntries(settings.map((setting) => {
    const [name, ...value] = setting.split("=");
    return [name.trim().toLowerCase().replaceAll("-", "_"), value.join("=").trim() || "none"];
  }));
}
