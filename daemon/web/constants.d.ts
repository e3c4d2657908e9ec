// The types of web/constants.js, which daemon/api/routes/web.c makes from the daemon's own tables.

type OptionTable = Record<string, {
  default: string | null;
  min: number | null;
  max: number | null;
  keywords: string[];
  /** It switches on a step, and so changes which heights are judged. */
  shapes_map: boolean;
}>;

/** How a measurement's option is entered. proto/measurement/measure_form.c explains the kinds. */
export type Control = {
  name: string;
  help: string;
  group: string;
  kind: "text" | "numbers" | "boolean" | "keyword" | "set" | "stored" | "limits" | "uncertainty";
  /** What it takes, in words. */
  takes: string;
  default: string | null;
  /** The words that it can be. */
  words: string[];
  /** For each list of numbers that it can be, what the numbers are, with commas between. */
  lists: string[];
};

declare const constants: {
  measure: OptionTable;
  form: {
    /** In the order of the table. */
    controls: Control[];
    /** The options that most people need, in the order in which to show them. */
    common: string[];
    /** Those that say which part it is and who measured it, and so belong in no profile. */
    labels: string[];
    /** What a limit can name. `[]` stands for a position in a list. */
    figures: { path: string; has_sign: boolean }[];
    /** The first terms of each built-in basis. */
    terms: Record<string, { index: number; term: number[]; name: string }[]>;
  };
  map: OptionTable;
  history: OptionTable;
  calibration: OptionTable;
  /** The codes of the doubts that `accept` cannot lift. */
  unacceptable: string[];
  /** A term whose noise is magnified by more than this is weak. */
  weak_gain: number;
};

export default constants;
