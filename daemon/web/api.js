// The daemon's public routes. Paths are relative, so that a proxy may put them under a prefix.

/** @import { Options, Problem } from "./types.js" */
import { queryText } from "./address.js";
import { h } from "./dom.js";

const TOKEN = "flatd-token";

export class ApiError extends Error {
  /** @param {Problem} problem */
  constructor({ code, detail, status }) {
    super(detail);
    this.code = code;
    this.status = status;
  }
}

export function token() {
  return sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);
}

/**
 * @param {string | null} value
 * @param {boolean} lasting Beyond this tab.
 */
export function setToken(value, lasting = false) {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
  if (value) (lasting ? localStorage : sessionStorage).setItem(TOKEN, value);
}

/** @param {string[]} segments */
export function route(...segments) {
  return ["v1", ...segments.map(encodeURIComponent)].join("/");
}

/** @param {Response} response */
async function refusal(response) {
  const { status } = response;
  if (status === 401) dispatchEvent(new Event("unauthorized"));
  const ours = response.headers.get("Content-Type") === "application/problem+json";
  return new ApiError(
    ours ? await response.json() : {
      code: "unreachable",
      detail: `something between here and the daemon answered ${status}`,
      status,
    },
  );
}

/**
 * @param {string} path
 * @param {Options} options
 * @param {RequestInit} init
 */
export async function request(path, options = {}, init = {}) {
  const headers = new Headers(init.headers);
  if (token()) headers.set("Authorization", `Bearer ${token()}`);
  const response = await fetch(path + queryText(options), { ...init, headers }).catch(() => {
    throw new ApiError({ code: "unreachable", detail: "the daemon does not answer", status: 0 });
  });
  if (!response.ok) throw await refusal(response);
  return response;
}

/**
 * @param {string} path
 * @param {Options} options
 */
export async function get(path, options = {}) {
  return await (await request(path, options)).json();
}

/**
 * Catches the refusal of something that has been deleted.
 * @param {unknown} error
 */
export function nullIfMissing(error) {
  if (error instanceof ApiError && error.status === 404) return null;
  throw error;
}

/**
 * @param {string} path
 * @param {Options} options
 * @param {BodyInit} [body]
 */
export async function post(path, options = {}, body = undefined) {
  return await (await request(path, options, {
    method: "POST",
    body: body instanceof Blob ? body.slice() : body,
  })).json();
}

/**
 * A plain link could not carry the token.
 * @param {string} path
 * @param {Options} options
 * @param {string} name For the file, unless the daemon gives one.
 */
export async function download(path, options, name) {
  await save(await request(path, options), name);
}

/**
 * @param {Response} response
 * @param {string} name For the file, unless the daemon gives one.
 */
export async function save(response, name) {
  const given = response.headers.get("Content-Disposition")?.match(/filename="(.*)"/)?.[1];
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: given ?? name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
