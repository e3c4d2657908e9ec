// The types of web/constants.js, which daemon/api/routes/web.c makes from the daemon's own tables.

type OptionTable = Record<string, {
  default: string | null;
  min: number | null;
  max: number | null;
  keywords: string[];
  /** It switches on a step, and so changes which heights are judged. */
  shapes_map: boolean;
}>;

declare const constants: {
  measure: OptionTable;
  map: OptionTable;
  history: OptionTable;
  calibration: OptionTable;
  /** The codes of the doubts that `accept` cannot lift. */
  unacceptable: string[];
  /** A term whose noise is magnified by more than this is weak. */
  weak_gain: number;
};

export default constants;
