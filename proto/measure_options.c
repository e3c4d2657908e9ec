#include "proto/measure_options.h"

#include "proto/formats/export.h"

#include <stdint.h>
#include <string.h>

const char *const precision_names[] = {"auto", "mixed", "double"};
const char *const normalization_names[] = {"peak", "rms"};
static const char *const byte_orders[] = {"little", "big"};
static const char *const layouts[] = {"rows", "columns"};
static const char *const decimals[] = {"point", "comma"};
static const char *const empty_rows[] = {"skip", "keep"};
static const char *const origins[] = {"top", "bottom"};
static const char *const islands[] = {"all", "largest"};
static const char *const solvers[] = {"moments"};
static const char *const keeps[] = {"result", "frame", "none"};

#define AT(field) offsetof(struct measure_options, field)

/* clang-format off */
static const struct option_def measure_rows[] = {
    {"width", &option_integer, AT(input.width), NULL, .min = 1, .max = INT32_MAX,
     .help = "Raw pixels: the columns. With it, the body is raw whatever it looks like"},
    {"height", &option_integer, AT(input.height), NULL, .min = 1, .max = INT32_MAX,
     .help = "Raw pixels: the rows; as many as the columns unless given"},
    {"dtype", &option_keyword, AT(input.dtype), NULL, KEYWORDS_IN(sample_types),
     .help = "Raw pixels: their type; f32 unless given"},
    {"byte_order", &option_keyword, AT(input.byte_order), NULL, KEYWORDS(byte_orders),
     .help = "Raw pixels: little unless given; LabVIEW writes big"},
    {"layout", &option_keyword, AT(input.layout), NULL, KEYWORDS(layouts),
     .help = "Raw pixels: rows unless given; MATLAB writes columns"},
    {"decimal", &option_keyword, AT(input.decimal), NULL, KEYWORDS(decimals),
     .help = "A table of text: its decimal mark; found from the numbers unless given"},
    {"skip_rows", &option_integer, AT(input.skip_rows), NULL, .min = 0, .max = 1000,
     .help = "A table of text: how many of its first rows of numbers are not heights; a row of indices unless given"},
    {"skip_columns", &option_integer, AT(input.skip_columns), NULL, .min = 0, .max = 1000,
     .help = "A table of text: how many of its first columns are not heights; a column of indices unless given"},
    {"empty_rows", &option_keyword, AT(input.empty_rows), NULL, KEYWORDS(empty_rows),
     .help = "A table of text: whether rows of bare separators are blank lines to skip, or rows with no data to keep"},
    {"image", &option_integer, AT(input.image), NULL, .min = 1, .max = 1000000,
     .help = "HDF5 and FITS: which map, in a file that has several"},
    {"origin", &option_keyword, AT(input.origin), NULL, KEYWORDS(origins),
     .help = "Where the first stored row lies; the format's own, else top"},
    {"invalid", &option_number, AT(input.invalid), NULL, .min = -INFINITY, .max = INFINITY,
     .help = "One more stored value that means no data, before any scaling"},
    /* The rows above are also mask_option_table. */
    {"unit", &option_keyword, AT(input.unit), NULL, KEYWORDS_IN(units),
     .help = "The unit of heights in a format that names none; nm, with a warning, unless given"},
    {"wavelength_nm", &option_number, AT(input.wavelength_nm), NULL, .min = 1e-3, .max = 1e7,
     .help = "The wavelength; the file's own, else 632.8"},
    {"wedge", &option_number, AT(input.wedge), NULL, .min = 1e-3, .max = 1e3,
     .help = "Waves of surface to a fringe; the file's own, else 0.5"},
    {"pixel_mm", &option_number, AT(input.pixel_mm), NULL, .min = 1e-9, .max = 1e6,
     .help = "The pitch of the columns on the part; the file's own, else unknown"},
    {"pixel_aspect", &option_number, AT(input.pixel_aspect), NULL, .min = LEAST_PIXEL_ASPECT, .max = MOST_PIXEL_ASPECT,
     .help = "Row pitch over column pitch; the file's own, else 1"},
    {"invert", &option_boolean, AT(input.invert), "false",
     .help = "Negate the heights"},
    {"offset_px", &option_offset, AT(input.offset_px), NULL,
     .help = "Where a cropped frame's top left pixel lies on the camera, counted from the top whatever the origin; the file's own, else the frame is the whole camera"},
    {"reference", &option_text, AT(reference), NULL, .max = RESOURCE_NAME_MAX + 1 + FLAT_NAME_MAX,
     .help = "NAME/FLAT: the calibrated flat that served as the reference, whose error is subtracted"},
    {"reference_circle", &option_circle, AT(reference_circle), NULL,
     .help = "Where the reference's calibrated circle lies, if the camera or zoom is not the calibration's"},
    {"subtract", &option_text, AT(subtract), NULL, .max = ID_SIZE - 1,
     .help = "The id of a measurement whose frame is held, subtracted as it is"},
    {"mask", &option_text, AT(mask), NULL, .max = RESOURCE_NAME_MAX,
     .help = "A stored mask; only its pixels take part"},
    {"islands", &option_keyword, AT(fit.plan.pupil.islands), "all", KEYWORDS(islands),
     .help = "Which connected regions of valid pixels to keep"},
    {"trim", &option_integer, AT(fit.plan.pupil.trim), "0", .min = 0, .max = FRAME_MAX_SIDE,
     .help = "Passes that each drop the pixels with a missing or off-frame neighbour among their four"},
    {"aperture", &option_aperture, AT(fit.plan.pupil.aperture), "auto",
     .help = "The unit circle; auto is the smallest that holds the pixels left after the trim"},
    {"clear_aperture", &option_number, AT(fit.plan.pupil.clear_aperture), "1", .min = 0.001, .max = 1,
     .help = "Scales the radius"},
    {"obscuration", &option_number, AT(fit.plan.pupil.obscuration), "0", .min = 0, .max = 0.999,
     .help = "A central disc to leave out, as a fraction of the unscaled radius"},
    {"basis", &option_keyword, AT(fit.plan.basis), "fringe", KEYWORDS_IN(bases),
     .help = "The ordering of the Zernike terms"},
    {"terms", &option_integer_or_auto, AT(fit.plan.terms), "auto", .min = 1, .max = ZERNIKE_MAX_TERMS,
     .help = "How many terms to fit; auto is 36, or fewer where the aperture cannot carry them"},
    {"normalization", &option_keyword, AT(fit.normalization), NULL, KEYWORDS(normalization_names),
     .help = "The scale of the coefficients; peak for the Fringe sets and rms for the others unless given"},
    {"remove", &option_keyword_set, AT(fit.plan.remove), "piston,tilt", KEYWORDS_IN(aberrations),
     .help = "Terms that are fitted by themselves and taken off the surface"},
    {"precision", &option_keyword, AT(fit.precision), "auto", KEYWORDS(precision_names),
     .help = "The arithmetic on each pixel; auto takes mixed wherever it keeps the promised accuracy"},
    {"solver", &option_keyword, AT(solver), "moments", KEYWORDS(solvers),
     .help = "The method of the fit"},
    {"source", &option_text, AT(source), NULL, .max = LABEL_MAX,
     .help = "A name for the instrument"},
    {"part", &option_text, AT(part), NULL, .max = LABEL_MAX,
     .help = "A name for the part"},
    {"profile", &option_text, AT(profile), NULL, .max = RESOURCE_NAME_MAX,
     .help = "A stored set of options, which the others override"},
    {"keep", &option_keyword, AT(keep), "result", KEYWORDS(keeps),
     .help = "What is on disk before the reply: the result, the uploaded bytes too, or nothing"},
    {"wait", &option_boolean, AT(wait), "true",
     .help = "With false, the answer is 202 as soon as the frame is safe on disk"},
    {"key", &option_text, AT(key), NULL, .max = LABEL_MAX,
     .help = "A retry key: the same key again gives the first measurement"},
};
/* clang-format on */

const struct option_table measure_option_table = OPTION_TABLE(measure_rows);
const struct option_table mask_option_table = {measure_rows, 12};
_Static_assert((int)TERMS_AUTO == (int)OPTION_AUTO, "terms=auto is parsed straight into the spec");

const char *const map_views[] = {"surface", "input", "fit", "residual", "scatter"};

/* clang-format off */
static const struct option_def map_rows[] = {
    {"view", &option_keyword, offsetof(struct map_options, view), "surface", KEYWORDS(map_views),
     .help = "The frame less the removed terms, as decoded, as fitted, or less the whole fit; or an average's standard deviation"},
    {"format", &option_keyword, offsetof(struct map_options, format), "npy", KEYWORDS_IN(exporters),
     .help = "The file format"},
    {"pixel_mm", &option_number, offsetof(struct map_options, pixel_mm), NULL, .min = 1e-9, .max = 1e6,
     .help = "The pitch of the columns to write in the file; the map's own unless given"},
};
/* clang-format on */

static const char *const term_formats[] = {"csv"};
static const struct option_def term_rows[] = {{"format", &option_keyword,
                                               offsetof(struct map_options, format), "csv",
                                               KEYWORDS(term_formats), .help = "The file format"}};

const struct option_table terms_option_table = OPTION_TABLE(term_rows);
const struct option_table map_option_table = OPTION_TABLE(map_rows);
const struct option_table flat_map_option_table = {map_rows + 1, COUNT_OF(map_rows) - 1};

bool measure_options_parse(const struct settings *settings, struct measure_options *options,
                           struct error *err)
{
    if (!options_parse(&measure_option_table, settings, options, err))
        return false;
    struct plan_spec *plan = &options->fit.plan;
    const struct basis_info *basis = &bases[plan->basis];
    if (plan->terms > basis->max_terms)
        return error_set(err, ERR_BAD_OPTION, "terms cannot be %d: basis=%s has %d at most%s",
                         plan->terms, basis->name, basis->max_terms,
                         plan->basis == BASIS_FRINGE ? "; fringe-extended goes further" : "");
    if (plan->pupil.obscuration >= plan->pupil.clear_aperture)
        return error_set(err, ERR_BAD_OPTION,
                         "obscuration=%g covers clear_aperture=%g; it must be smaller",
                         plan->pupil.obscuration, plan->pupil.clear_aperture);
    if (options->keep == KEEP_NONE && !options->wait)
        return error_set(err, ERR_BAD_OPTION,
                         "wait=false puts the job on disk, so it cannot go with keep=none");
    if (*options->reference && !strchr(options->reference, '/'))
        return error_set(err, ERR_BAD_OPTION,
                         "reference must name a calibration and one of its flats, as in %s/A",
                         options->reference);
    plan->pupil.mask = NULL;
    plan->pupil.mask_serial = 0;
    plan->pupil.pixel_aspect = isnan(options->input.pixel_aspect) ? 1 : options->input.pixel_aspect;
    if (options->fit.normalization == OPTION_UNSET)
        options->fit.normalization = basis->normalization;
    return input_options_check(&options->input, err);
}
