// The files that have been given to the Measure page, and what became of each. The list outlasts a
// visit to another page, so that settings that were tried on one file can be applied to them all.

/** @import { Child } from "./dom.js" */
/** @import { FileSettings } from "./file-settings.js" */
/** @import { Texts } from "./option-form.js" */
/** @import { Result } from "./types.js" */
import { link } from "./address.js";
import { ApiError, post, route } from "./api.js";
import { cureForm, optionsNamed } from "./cure.js";
import { fill, h, note } from "./dom.js";
import { badge, outcomeOf } from "./figures.js";
import { exactRequest, measureFiles } from "./file-settings.js";
import { height, isInterferogram, quantityOf, unitFor } from "./format.js";
import { checkPauses, filesThat, inOrder, isLoneFrame, isPicture, LongPause } from "./frames.js";
import { frameOrder, fringeQuestion } from "./fringe-question.js";
import { textsOf } from "./option-form.js";
import { problem } from "./tasks.js";
import { warningList } from "./warnings.js";

/**
 * One measurement to be.
 * @typedef {object} Job
 * @property {File[]} files One, or the frames of a stack.
 * @property {HTMLElement} row
 * @property {boolean} alone It is the only file, so its page opens.
 * @property {Texts} settings Those of the page when it was sent.
 * @property {Texts} fringes How the user said that they were taken.
 * @property {Texts} cures What the user answered to its refusals.
 * @property {boolean} [mayPause] The user said that they are one stack, whatever their times.
 * @property {Result} [result] Its latest.
 * @property {unknown} [refusal] Of its latest try.
 * @property {boolean} [isWaiting]
 */

/** @type {Set<Job>} */
const jobs = new Set();
const list = h("ul", { class: "files", "aria-live": "polite" }),
  bar = h("div", { class: "controls batch" });

/** @type {{settings: FileSettings, signal: AbortSignal}} The latest Measure page. */
let page;

/** @param {File[]} files */
function filesText(files) {
  return files.length > 1 ? `${files.length} files` : files[0].name;
}

/** @param {Result} result */
function summary(result) {
  const unit = unitFor(result);
  return [
    h(
      "a",
      { href: link("measurement", result.id) },
      `PV ${height(result.surface.pv_nm, unit)}, RMS ${height(result.surface.rms_nm, unit)}`,
    ),
    note(`of the ${quantityOf(result)}`),
    result.verdict && badge(outcomeOf(result.verdict)),
    warningList(result.warnings),
  ];
}

/** @param {Job} job */
function optionsOf({ settings, fringes, cures }) {
  return textsOf({ ...settings, ...fringes, ...cures });
}

/**
 * Puts it under other settings. An answer stands unless the setting that it replaced has changed.
 * @param {Job} job
 * @param {Texts} settings
 */
function resettle(job, settings) {
  const standing = (/** @type {Texts} */ answers) =>
    Object.fromEntries(
      Object.entries(answers).filter(([name]) => settings[name] === job.settings[name]),
    );
  Object.assign(job, { fringes: standing(job.fringes), cures: standing(job.cures), settings });
}

/**
 * It and the others that were refused in the same words.
 * @param {Job} job
 */
function refusedAlike(job) {
  const words = (/** @type {Job} */ { refusal }) => refusal instanceof Error && refusal.message;
  return [...jobs].filter((other) => other.row.isConnected && words(other) === words(job));
}

/**
 * @param {Job[]} some
 * @param {Texts} cures
 */
async function sendEach(some, cures = {}) {
  for (const job of some) {
    Object.assign(job, { cures: { ...job.cures, ...cures }, refusal: null, isWaiting: true });
    fill(job.row, h("b", {}, filesText(job.files)), note("Waiting…"));
  }
  refreshBatch();
  for (const job of some) await send(job);
}

/**
 * What the user can do about its refusal.
 * @param {Job} job
 */
function remedies(job) {
  const { files, row, refusal } = job, options = optionsOf(job);
  // Unless they are known to be fringes, a question of their own asks for the kind.
  const named = optionsNamed(refusal)
    .filter((name) => name !== "interferogram" || isInterferogram({ options }));
  const button = (/** @type {string} */ label, /** @type {() => unknown} */ click) =>
    h("button", { type: "button", click }, label);
  const forAll = (/** @type {() => Texts} */ cures) =>
    h(
      "button",
      { type: "button", class: "alike", click: () => sendEach(refusedAlike(job), cures()) },
      "Measure all with this refusal",
    );
  return [
    cureForm(named, options, (cures) => sendEach([job], cures), forAll),
    refusal instanceof LongPause &&
    button("They are one stack", () => sendEach([Object.assign(job, { mayPause: true })])),
    button("Try again with the settings", async () => {
      resettle(job, await page.settings.settled());
      sendEach([job]);
    }),
    Object.keys(job.fringes).length > 0 && !job.result &&
    button("Change the answers", () => (jobs.delete(job), row.remove(), askOfFringes(files))),
  ];
}

/**
 * A measurement keeps its own part, and any lot and operator, when it is analysed again.
 * @param {Result} result
 * @param {Texts} options
 * @returns {Promise<Result>}
 */
function analyseAgain({ id, options: { part, lot, operator } }, options) {
  return post(
    route("measurements", id, "reanalyze"),
    exactRequest({ ...options, ...textsOf({ part, lot, operator }) }),
  );
}

/** @param {Job} job */
async function send(job) {
  const { files, row, result } = job;
  /** @type {Child[]} */
  let title = [h("b", {}, filesText(files))];
  try {
    const ordered = inOrder(files);
    if (files.length > 1) title = [h("b", {}, ordered[0].name), ...frameOrder(ordered)];
    if (!job.mayPause) checkPauses(ordered);
    fill(row, title, note("Measuring…"));
    const options = optionsOf(job);
    job.result = await (result ? analyseAgain(result, options) : measureFiles(ordered, options));
    fill(row, title, summary(job.result));
    if (job.alone && !result && !page.signal.aborted) {
      location.hash = link("measurement", job.result.id);
    }
  } catch (error) {
    job.refusal = error;
    fill(
      row,
      title,
      result && note("This was not analysed again."),
      problem(error),
      remedies(job),
    );
  }
  job.isWaiting = false;
  refreshBatch();
}

/**
 * @param {File[]} files
 * @param {Job[]} refused Those of them that were tried as heights.
 */
export async function askOfFringes(files, refused = []) {
  if (!files.length) return;
  const row = h("li");
  const question = await fringeQuestion(files, await page.settings.settled(), (fringes) => {
    for (const job of refused) jobs.delete(job);
    row.remove();
    takeFiles(files, fringes);
  });
  fill(
    row,
    h("b", {}, filesText(files)),
    note("How were the fringes taken?"),
    question,
    refused.length > 0 && h(
      "details",
      { open: refused.length === 1 },
      h("summary", {}, "Or measure as heights"),
      h("ul", { class: "files" }, refused.map((job) => job.row)),
    ),
  );
  list.appendChild(row).scrollIntoView({ block: "nearest" });
}

/**
 * A name that was left in the form would make a whole lot into one part, so the user is asked.
 * @param {number} count Of the measurements.
 * @param {string} part
 * @returns {Promise<Texts>} The answer, as a change to the settings.
 */
function askOfParts(count, part) {
  const row = h("li");
  return new Promise((resolve) => {
    const answer = (/** @type {string} */ label, /** @type {Texts} */ cures) =>
      h("button", { type: "button", click: () => (row.remove(), resolve(cures)) }, label);
    fill(
      row,
      note(`Are all ${count} measurements of the part “${part}”?`),
      h(
        "div",
        { class: "controls" },
        answer("No, name each after its file", { part: "" }),
        answer("Yes, they are of one part", {}),
      ),
    );
    list.appendChild(row).scrollIntoView({ block: "nearest" });
  });
}

/**
 * Each file is a measurement, but for the frames of a stack. Fringes of no known kind are asked about.
 * All get the settings of this moment, whatever is changed while they wait.
 * @param {File[]} files
 * @param {Texts} fringes The answers, if they have been.
 */
export async function takeFiles(files, fringes = {}) {
  const settings = await page.settings.settled(),
    options = textsOf({ ...settings, ...fringes }),
    isKnown = isInterferogram({ options }),
    isStack = String(options.interferogram).toLowerCase() === "stack";
  const frames = isStack ? await filesThat(files, isLoneFrame) : [],
    pictures = isKnown ? [] : await filesThat(files, isPicture),
    others = files.filter((file) => !frames.includes(file) && !pictures.includes(file));
  const groups = [frames, ...others.map((file) => [file])].filter(({ length }) => length);
  const cures = groups.length > 1 && settings.part
    ? await askOfParts(groups.length, settings.part)
    : {};
  /** @type {Job[]} */
  const added = groups.map(
    (some) => ({
      files: some,
      row: list.appendChild(h("li")),
      alone: files.length === 1,
      settings,
      fringes,
      cures,
    }),
  );
  for (const job of added) jobs.add(job);
  await sendEach(added);
  const refused = added.filter(({ refusal }) =>
    !isKnown && refusal instanceof ApiError && refusal.message.includes("interferogram=")
  );
  await askOfFringes([...pictures, ...refused.flatMap((job) => job.files)], refused);
}

/** How many had each outcome. */
function tally() {
  const states = [...jobs].map(({ isWaiting, refusal, result }) =>
    isWaiting
      ? "waiting"
      : refusal
      ? "refused"
      : result?.verdict
      ? { pass: "passed", fail: "failed", undecided: "undecided" }[outcomeOf(result.verdict)]
      : "with no limits"
  );
  return [...new Set(states)]
    .map((state) => `${states.filter((other) => other === state).length} ${state}`).join(", ");
}

/** Those that the settings can be applied to: another lot may be made to another drawing. */
function ofThisLot() {
  const { lot } = page.settings.inForce();
  return [...jobs].filter(({ result }) => result && (result.options.lot ?? lot) === lot);
}

async function applySettings() {
  const settings = await page.settings.settled(), some = ofThisLot();
  for (const job of some) resettle(job, settings);
  await sendEach(some);
}

function clear() {
  jobs.clear();
  fill(list);
  refreshBatch();
}

const counts = h("b"), lots = h("span", { class: "controls" });
const again = h("button", { click: applySettings }),
  clearing = h("button", { click: clear }, "Clear the list");
fill(bar, counts, lots, again, clearing);

export function refreshBatch() {
  const names = new Set([...jobs].map(({ result }) => String(result?.options.lot ?? "")));
  const { length } = ofThisLot();
  bar.hidden = jobs.size === 0;
  list.classList.toggle("one-refused", [...jobs].filter(({ refusal }) => refusal).length === 1);
  fill(counts, tally());
  fill(
    lots,
    [...names].filter(Boolean).map((lot) =>
      h("a", { href: link("lot", "", { lot }) }, `Lot ${lot}`)
    ),
  );
  again.hidden = length === 0;
  again.textContent = `Apply the settings to ${length === 1 ? "this one" : `these ${length}`}`;
  again.disabled = clearing.disabled = [...jobs].some(({ isWaiting }) => isWaiting);
}

/**
 * The list, for a Measure page that has just opened.
 * @param {FileSettings} settings
 * @param {AbortSignal} signal
 */
export function batchView(settings, signal) {
  page = { settings, signal };
  refreshBatch();
  return [bar, list];
}
