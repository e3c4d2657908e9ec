#include "proto/measure_options.h"

#include <stdint.h>
#include <string.h>

bool aperture_parse(const char *text, struct aperture *aperture)
{
    *aperture = (struct aperture){
        names_equal(text, "inscribed") ? APERTURE_INSCRIBED : APERTURE_AUTO, 0, 0, 0};
    if (aperture->kind == APERTURE_INSCRIBED || names_equal(text, "auto"))
        return true;
    aperture->kind = APERTURE_GIVEN;
    char list[128], *rest = list;
    if (snprintf(list, sizeof list, "%s", text) >= (int)sizeof list)
        return false;
    double *fields[] = {&aperture->cx, &aperture->cy, &aperture->radius};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!rest || !parse_number(strsep(&rest, ","), fields[i]) ||
            fabs(*fields[i]) > APERTURE_MAX_PX)
            return false;
    return !rest && aperture->radius >= 1;
}

static bool parse_aperture(const struct option_def *option, const char *text, void *field)
{
    (void)option;
    return aperture_parse(text, field);
}

static json_t *aperture_to_json(const struct option_def *option, const void *field)
{
    (void)option;
    const struct aperture *aperture = field;
    if (aperture->kind != APERTURE_GIVEN)
        return json_string(aperture->kind == APERTURE_AUTO ? "auto" : "inscribed");
    char cx[NUMBER_TEXT_SIZE], cy[NUMBER_TEXT_SIZE], radius[NUMBER_TEXT_SIZE];
    return json_sprintf("%s,%s,%s", number_text(aperture->cx, cx), number_text(aperture->cy, cy),
                        number_text(aperture->radius, radius));
}

static void describe_aperture(const struct option_def *option, FILE *out)
{
    (void)option;
    fprintf(out, "auto, inscribed, or CX,CY,RADIUS in pixels, with a radius from 1 to %.0f",
            APERTURE_MAX_PX);
}

static const struct option_type option_aperture = {parse_aperture, aperture_to_json,
                                                   describe_aperture, NULL};

const char *const precision_names[] = {"auto", "mixed", "double"};
const char *const normalization_names[] = {"peak", "rms"};
static const char *const byte_orders[] = {"little", "big"};
static const char *const layouts[] = {"rows", "columns"};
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
    {"pixel_aspect", &option_number, AT(input.pixel_aspect), NULL, .min = 0.01, .max = 100,
     .help = "Row pitch over column pitch; the file's own, else 1"},
    {"invert", &option_boolean, AT(input.invert), "false",
     .help = "Negate the heights"},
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
const struct option_table mask_option_table = {measure_rows, 7};
_Static_assert((int)TERMS_AUTO == (int)OPTION_AUTO, "terms=auto is parsed straight into the spec");

static const char *const views[] = {"surface", "input", "fit", "residual"};
static const char *const map_formats[] = {"npy"};

/* clang-format off */
static const struct option_def map_rows[] = {
    {"view", &option_keyword, offsetof(struct map_options, view), "surface", KEYWORDS(views),
     .help = "The frame less the removed terms, as decoded, as fitted, or less the whole fit"},
    {"format", &option_keyword, offsetof(struct map_options, format), "npy", KEYWORDS(map_formats),
     .help = "The file format"},
};
/* clang-format on */

const struct option_table map_option_table = OPTION_TABLE(map_rows);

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
    plan->pupil.mask = NULL;
    plan->pupil.mask_serial = 0;
    plan->pupil.pixel_aspect = isnan(options->input.pixel_aspect) ? 1 : options->input.pixel_aspect;
    if (options->fit.normalization == OPTION_UNSET)
        options->fit.normalization = basis->normalization;
    return input_options_check(&options->input, err);
}
