// The daemon's answers about many results. docs/lots.md says what each field is.

/** @import { Outcome } from "./types.js" */

/**
 * @typedef {object} Point
 * @property {number} index
 * @property {string | null} id
 * @property {string | null} part
 * @property {string | null} operator
 * @property {number} [number]
 * @property {number} value
 * @property {Outcome | null} outcome
 */

/**
 * @typedef {object} Summary
 * @property {string} figure
 * @property {number} count
 * @property {Record<"lower" | "upper", number | null>} limits
 * @property {Record<string, number>} left_out
 * @property {{code: string, message: string}[]} notes
 */

/**
 * @typedef {Summary & Record<"yield" | "mean" | "sd" | "min" | "max" | "cpk" | "ppk", number | null> & {
 *   outcomes: Record<Outcome, number>,
 *   unjudged: number,
 *   chart: Record<"centre" | "lower" | "upper", number | null> & {beyond_count: number, beyond: Point[]},
 *   histogram: {edges: number[], counts: number[]},
 *   points: Point[],
 * }} Statistics
 */

/**
 * @typedef {Summary & Record<"parts" | "operators" | "trials", number> &
 *   Record<`${"repeatability" | "reproducibility" | "gauge" | "part"}_sd`, number | null> &
 *   Record<"tolerance" | "tolerance_share" | "variation_share", number | null> &
 *   {anova: {source: string, df: number, ss: number, ms: number, f: number | null}[]}} Gauge
 */

/** @typedef {{lot: string, drawing: string | null, measurements: number, received_at: string}} Lot */

export {};
