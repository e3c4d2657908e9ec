// The parts of the daemon's JSON that the pages read. /openapi.json has them all.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Options */
/** @typedef {"pass" | "fail" | "undecided"} Outcome */
/** @typedef {{code: string, message: string, kind?: "note" | "doubt", cure?: string, accepted?: boolean}} Warning */
/** @typedef {{code: string, detail: string, status: number}} Problem */
/** @typedef {{pv_nm: number, rms_nm: number}} Figures */
/** @typedef {{cx: number, cy: number, radius: number}} Circle */
/** @typedef {{width: number, height: number, pixel_mm: number | null, pixel_aspect: number}} Grid */
/** @typedef {[number, number]} Pair */

/**
 * @typedef {object} Limit
 * @property {string} figure
 * @property {string} relation
 * @property {number} limit
 * @property {number | null} value
 * @property {number | null} margin
 * @property {boolean} pass
 * @property {Outcome} [outcome]
 * @property {number} [uncertainty]
 * @property {boolean} [within_uncertainty]
 * @property {{unit: string, limit: number, value: number | null, wavelength_nm?: number}} [drawing] In waves or fringes.
 */

/**
 * How phase became heights. Which of the optional figures it has depends on the kind of fringes.
 * @typedef {object} Phase
 * @property {number} breaks
 * @property {number} islands
 * @property {number} unjoined_islands
 * @property {{step_deg: number, tilt_x_deg: number, tilt_y_deg: number, gain: number}[]} [frames]
 * @property {boolean} [calibrated]
 * @property {boolean} [flipped]
 * @property {number | null} [full_scale]
 * @property {number | null} [least_modulation]
 * @property {number | null} [most_misfit]
 * @property {number | null} [contrast]
 * @property {number | null} [misfit]
 * @property {number | null} [ripple_rad]
 * @property {number | null} [diversity]
 * @property {number | null} [spread]
 * @property {number | null} [fringes]
 * @property {number | null} [stray]
 * @property {number | null} [window_px]
 */

/**
 * A measurement. Only one that is done has `input` and what follows it. One that an earlier
 * flatd stored lacks the optional fields.
 * @typedef {object} Result
 * @property {string} id
 * @property {number | null} seq
 * @property {"queued" | "running" | "done" | "failed"} status
 * @property {{step: number, steps: number}} [progress]
 * @property {"memory" | "disk" | "gone"} frame
 * @property {string | null} source
 * @property {string | null} part
 * @property {string | null} [lot]
 * @property {string | null} [operator]
 * @property {string | null} [drawing]
 * @property {string} received_at
 * @property {string | null} reanalysis_of
 * @property {string} [original] In a re-analysis, the first measurement of its frame.
 * @property {Record<string, {name: string, sha256: string}>} resources
 * @property {Options} options
 * @property {Problem} [error]
 * @property {Grid & {format: string, wavelength_nm: number | null, quantity?: "surface" | "wavefront", wedge?: number | null, xxh128?: string | null, valid_pixels: number, measured_at?: string | null, scattered?: object, offset_px?: Pair, located?: boolean}} input
 * @property {string} [version]
 * @property {Phase} [phase]
 * @property {Grid & {from_input: number[][]}} [conditioning]
 * @property {{mask_at_px?: Pair}} [outline]
 * @property {Circle & {pixels: number, coverage: number, diameter_mm?: number | null}} aperture
 * @property {{basis: string, normalization: string, condition: number, power_nm?: number | null, terms: number[][], coefficients_nm: number[]}} fit
 * @property {Figures & {removed: string[], peak_nm: number, valley_nm: number}} surface
 * @property {Figures} residual
 * @property {Record<string, unknown>} metrics
 * @property {{pass: boolean, outcome?: Outcome, doubts?: string[], accepted?: string[], limits: Limit[], callout_wavelength_nm: number | null}} [verdict]
 * @property {{ids: string[], repeatability_nm: number | null, references: Record<string, string>, treatment: Options}} [average]
 * @property {{maps: {id: string, weight: number, rotate_deg: number, flip: string | null}[], align: unknown, treatment: Options}} [combination]
 * @property {{maps: unknown[], mismatch_nm: number, treatment: Options}} [stitch]
 * @property {{thickness_mm: number, pv_ppm: number, rms_ppm: number, treatment: Options}} [homogeneity]
 * @property {{spherical_nm: number}} [null]
 * @property {{number: number, aperture: Circle, surface: Result["surface"], verdict?: Result["verdict"], warnings: Warning[]}[]} [parts]
 * @property {number} [worst_part]
 * @property {Warning[]} warnings
 * @property {{backend: string, compute_ms: number}} timing
 */

/** @typedef {{measurements: Result[], next: number | null}} HistoryPage */
/** @typedef {{reference: string, test: string, angle_deg: number}} Setup */
/** @typedef {Figures & {terms: Pair[], coefficients_nm: (number | null)[], uncertainty_nm: (number | null)[]}} Flat */

/**
 * Only one that is done has `sha256` and what follows it.
 * @typedef {object} Calibration
 * @property {string} name
 * @property {"queued" | "running" | "done" | "failed"} status
 * @property {{iteration: number, iterations: number}} [progress]
 * @property {Problem} [error]
 * @property {string} sha256
 * @property {string} [version]
 * @property {string} created_at
 * @property {string} method
 * @property {number} order
 * @property {{rms_nm: number | null, limit_nm: number, verdict: string}} closure
 * @property {Record<string, Flat>} flats
 * @property {Pair[]} unobservable
 * @property {Pair[]} weak
 * @property {Grid} grid
 * @property {Circle} aperture
 * @property {{pixel_nm: number | null, source: string}} noise
 * @property {(Setup & {id: string, closure_rms_nm: number, options: Options})[]} measurements
 * @property {string[]} files
 * @property {Options} options
 * @property {Warning[]} warnings
 */

/**
 * What the router gives a page.
 * @typedef {object} PageContext
 * @property {HTMLElement} main To fill.
 * @property {string} name What follows the page's own name in the address.
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Aborts when the user leaves.
 */

export {};
