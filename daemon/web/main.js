// Chooses the page from the address.

/** @import { PageContext } from "./types.js" */
import { here } from "./address.js";
import { get, route, setToken, token } from "./api.js";
import { calibrationPage } from "./calibration.js";
import { averagePage, stitchPage, subtractPage } from "./combine.js";
import { comparePage } from "./compare.js";
import { fill, h, heading, note } from "./dom.js";
import { historyPage } from "./history.js";
import { livePage } from "./live.js";
import { lotPage } from "./lot.js";
import { lotCertificatePage } from "./lot-certificate.js";
import { matchPage } from "./match.js";
import { acceptDrops, measureDropped, measurePage } from "./measure.js";
import { measurementPage } from "./measurement.js";
import { calibrationReportPage, reportPage } from "./report.js";
import { signInPage } from "./sign-in.js";
import { statusPage } from "./status.js";
import { problem } from "./tasks.js";
import { threeFlatPage } from "./three-flat.js";

/** @type {Map<string, (context: PageContext) => unknown>} */
const PAGES = new Map(Object.entries({
  "live": livePage,
  "history": historyPage,
  "lot": lotPage,
  "measure": measurePage,
  "measurement": measurementPage,
  "compare": comparePage,
  "average": averagePage,
  "subtract": subtractPage,
  "stitch": stitchPage,
  "match": matchPage,
  "report": reportPage,
  "certificate": lotCertificatePage,
  "three-flat": threeFlatPage,
  "calibration": calibrationPage,
  "calibration-report": calibrationReportPage,
  "status": statusPage,
}));

const signOut = /** @type {HTMLElement} */ (document.getElementById("sign-out"));
let leaving = new AbortController(), signingIn = false;

/** A page that is still loading keeps the old element, and so cannot write over the next page. */
function freshMain() {
  const main = h("main", { tabindex: -1, "aria-busy": "true" }),
    old = document.querySelector("main");
  const focused = old?.contains(document.activeElement);
  leaving.abort();
  leaving = new AbortController();
  old?.replaceWith(main);
  if (focused) main.focus({ preventScroll: true });
  return main;
}

/** @param {PageContext} context */
async function open(context, page = "") {
  signingIn = !token() && (await get(route())).needs_token;
  if (signingIn) return signInPage(context.main, navigate);
  const show = PAGES.get(page);
  if (show) await show(context);
  else fill(context.main, heading("No such page"), note("Choose one above."));
}

async function navigate() {
  const main = freshMain(), { signal } = leaving, { page, name, query } = here();
  signOut.hidden = !token();
  for (const anchor of document.querySelectorAll("nav a")) {
    anchor.ariaCurrent = anchor.getAttribute("href") === `#/${page}` ? "page" : null;
  }
  try {
    await open({ main, name, query, signal }, page);
  } catch (error) {
    if (!signal.aborted) {
      fill(
        main,
        heading("This cannot be shown"),
        problem(error),
        h("button", { click: navigate }, "Try again"),
      );
    }
  }
  main.removeAttribute("aria-busy");
}

function forgetToken() {
  if (signingIn) return;
  signingIn = true;
  setToken(null);
  navigate();
}

addEventListener("hashchange", () => (scrollTo(0, 0), navigate()));
addEventListener("unauthorized", forgetToken);
signOut.addEventListener("click", forgetToken);
acceptDrops(document.body, measureDropped);
navigate();
