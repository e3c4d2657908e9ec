// Asking for a token.

import { ApiError, get, route, setToken } from "./api.js";
import { card, field, fill, form, h, heading, note } from "./dom.js";
import { show } from "./tasks.js";

/**
 * @param {HTMLElement} main
 * @param {() => void} signedIn
 */
export function signInPage(main, signedIn) {
  const outcome = h("div"),
    input = h("input", {
      name: "token",
      type: "password",
      class: "wide",
      required: true,
      autocomplete: "current-password",
    });
  const tryToken = (/** @type {Record<string, string>} */ { token, lasting }) =>
    show(outcome, async () => {
      try {
        setToken(/^[!-~]+$/.test(token.trim()) ? token.trim() : "?", Boolean(lasting));
        await get(route("info"));
      } catch (error) {
        setToken(null);
        if (!(error instanceof ApiError) || error.status !== 401) throw error;
        return h("p", { class: "problem", role: "alert" }, "The daemon does not know that token.");
      }
      signedIn();
    });
  const element = card(
    "",
    note(
      "This daemon needs a token from its tokens file. A read token is enough to watch; measuring and analysing need a write token.",
    ),
    form(
      tryToken,
      field("Token", input),
      h(
        "label",
        {},
        h("input", { type: "checkbox", name: "lasting" }),
        "Remember on this computer",
      ),
      h("button", { class: "primary" }, "Sign in"),
    ),
    outcome,
  );
  element.classList.add("narrow");
  fill(main, heading("Sign in"), element);
  input.focus();
}
