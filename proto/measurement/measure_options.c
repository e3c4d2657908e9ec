#include "proto/measurement/measure_options.h"

#include "proto/measurement/label_option.h"
#include <stdint.h>
#include <string.h>

#define PVQ_PERCENT 99.8
#define MIN_MODULATION 0.35

const char *const precision_names[] = {"auto", "mixed", "double"};
const char *const normalization_names[] = {"peak", "rms"};
const char *const quantity_names[] = {"surface", "wavefront"};
const char *const label_names[] = {"source", "part", "lot", "operator", "drawing"};
const char *const correction_names[] = {"reference", "subtract"};
static const char *const byte_orders[] = {"little", "big"};
static const char *const layouts[] = {"rows", "columns"};
static const char *const decimals[] = {"point", "comma"};
static const char *const empty_rows[] = {"skip", "keep"};
static const char *const axes[] = {"plain", "mirrored", "swapped"};
static const char *const points[] = {"grid", "scattered"};
static const char *const file_masks[] = {"apply", "ignore"};
static const char *const origins[] = {"top", "bottom"};
static const char *const interferograms[] = {"none", "stack", "mosaic", "single"};
#define SIGNS(term) "positive-" term, "negative-" term
static const char *const channels[] = {"red", "green", "blue"};
static const char *const signs[] = {
    "none",          SIGNS("tilt-x"),        SIGNS("tilt-y"),
    SIGNS("power"),  SIGNS("astigmatism-0"), SIGNS("astigmatism-45"),
    SIGNS("coma-x"), SIGNS("coma-y"),        SIGNS("spherical")};
static const char *const islands[] = {"all", "largest", "auto"};
const char *const flip_names[] = {"left-right", "top-bottom"};
const char *const alignment_names[] = {"camera", "outline", "fiducials"};
const char *const refinement_names[] = {"none", "position"};
static const char *const filters[] = {"gaussian", "box", "median"};
static const char *const borders[] = {"renormalize", "trim"};
static const char *const stencils[] = {"central", "sobel", "scharr"};
static const char *const solvers[] = {[METHOD_MOMENTS] = "moments", [METHOD_DENSE] = "dense"};
static const char *const keeps[] = {"auto", "result", "frame", "none"};

static bool parse_rule(const struct option_def *option, const char *text, void *field)
{
    return option_text.parse(option, rule_after_none(text), field);
}

static const struct option_type option_rule = {
    parse_rule, option_text_to_json, option_text_describe, "none, or ", UNSET_AS(char, 0)};

#define AT(field) offsetof(struct measure_options, field)

/* layers.c checks these names and acts on them, so they have no field and no echo. */
static bool parse_names(const struct option_def *option, const char *text, void *field)
{
    (void)option, (void)text, (void)field;
    return true;
}

static const struct option_type option_names = {
    parse_names, .values = "all, or a list of options' names", .size = 0, .unset = ""};

/* clang-format off */
/* The options that say where a frame has data. */
#define MASK_ROWS \
    {"width", &option_integer, AT(input.width), NULL, .min = 1, .max = INT32_MAX, \
     .help = "Raw pixels: the columns. With it, the body is raw whatever it looks like"}, \
    {"height", &option_integer, AT(input.height), NULL, .min = 1, .max = INT32_MAX, \
     .help = "Raw pixels: the rows; as many as the columns unless given"}, \
    {"dtype", &option_keyword, AT(input.dtype), NULL, KEYWORDS_IN(sample_types), \
     .help = "Raw pixels: their type; f32 unless given"}, \
    {"byte_order", &option_keyword, AT(input.byte_order), NULL, KEYWORDS(byte_orders), \
     .help = "Raw pixels: little unless given; LabVIEW writes big"}, \
    {"layout", &option_keyword, AT(input.layout), NULL, KEYWORDS(layouts), \
     .help = "Raw pixels, or a map from 4Sight Focus: rows unless given; MATLAB writes columns"}, \
    {"decimal", &option_keyword, AT(input.decimal), NULL, KEYWORDS(decimals), \
     .help = "A table of text: its decimal mark; found from the numbers unless given"}, \
    {"skip_rows", &option_integer, AT(input.skip_rows), NULL, .min = 0, .max = 1000, \
     .help = "A table of text: how many of its first rows of numbers are not heights; a row of indices unless given"}, \
    {"skip_columns", &option_integer, AT(input.skip_columns), NULL, .min = 0, .max = 1000, \
     .help = "A table of text: how many of its first columns are not heights; a column of indices unless given"}, \
    {"empty_rows", &option_keyword, AT(input.empty_rows), NULL, KEYWORDS(empty_rows), \
     .help = "A table of text: whether rows of bare separators are blank lines to skip, or rows with no data to keep"}, \
    {"axes", &option_keyword, AT(input.axes), NULL, KEYWORDS(axes), \
     .help = "A table, FITS, MATLAB or .npz: mirrored if a matrix's first column is on the right, swapped if a list has the row before the column, or if x runs down a MATLAB or .npz matrix; by its coordinates and headings unless given"}, \
    {"points", &option_keyword, AT(input.points), NULL, KEYWORDS(points), \
     .help = "A list of x, y and z: whether to snap its points to a grid, or to fit them where they lie; by how they lie unless given"}, \
    {"image", &option_integer, AT(input.image), NULL, .min = 1, .max = 1000000, \
     .help = "Which map, in a file that has several"}, \
    {"file_mask", &option_keyword, AT(input.file_mask), NULL, KEYWORDS(file_masks), \
     .help = "A mask that the file holds beside its heights, such as 4Sight's analysis mask; applied unless given"}, \
    {"origin", &option_keyword, AT(input.origin), NULL, KEYWORDS(origins), \
     .help = "Where the first stored row lies; the format's own, else top"}, \
    {"invalid", &option_invalid, AT(input.invalid), NULL, .min = -INFINITY, .max = INFINITY, \
     .help = "One more stored value that means no data, before any scaling. Padding is found by itself, unless this is none"}, \
    {"offset_px", &option_offset, AT(input.offset_px), NULL, \
     .help = "Where a cropped frame's top left pixel lies on the camera, counted from the top whatever the origin; the file's own, else the frame is the whole camera"}

static const struct option_def mask_rows[] = {MASK_ROWS};

static const struct option_def measure_rows[] = {
    MASK_ROWS,
    {"unit", &option_keyword, AT(input.unit), NULL, KEYWORDS_IN(units),
     .help = "The unit of the heights. A file that names none needs it, and one that names another is refused"},
    {"default_unit", &option_keyword, AT(input.default_unit), NULL, KEYWORDS_IN(units),
     .help = "The unit of a file that names none; a file's own wins. A profile's unit counts as this"},
    {"quantity", &option_keyword, AT(input.quantity), NULL, KEYWORDS(quantity_names),
     .help = "What the heights are of; the file's own, else surface. It never rescales them"},
    {"wavelength_nm", &option_number, AT(input.wavelength_nm), NULL, .min = 1e-3, .max = 1e7,
     .help = "The instrument's wavelength; the file's own, else unknown"},
    {"wedge", &option_number, AT(input.wedge), NULL, .min = 1e-3, .max = 1e3,
     .help = "Waves of height to a fringe; the file's own, else 0.5. It scales only fringes and radians. For a wavefront in another unit, 1 says that it is the whole optical path, as a reflected one is"},
    {"pixel_mm", &option_number, AT(input.pixel_mm), NULL, .min = 1e-9, .max = 1e6,
     .help = "The pitch of the columns on the part; the file's own, else unknown"},
    {"pixel_aspect", &option_number, AT(input.pixel_aspect), NULL, .min = LEAST_PIXEL_ASPECT, .max = MOST_PIXEL_ASPECT,
     .help = "Row pitch over column pitch; the file's own, else 1"},
    {"invert", &option_boolean, AT(input.invert), "false",
     .help = "Negate the heights"},
    {"interferogram", &option_keyword, AT(input.interferogram), NULL, KEYWORDS(interferograms),
     .help = "The body is a camera's fringes, and not heights: phase-shifted frames, one from a 2 x 2 polarisation camera, or a single plain one"},
    {"frames", &option_integer, AT(input.frames), NULL, .min = 1, .max = MOST_FRAMES,
     .help = "How many frames a stack has. Raw pixels need it, and flatctl watch groups so many files"},
    {"channel", &option_keyword, AT(input.channel), NULL, KEYWORDS(channels),
     .help = "Which colour of a camera's pictures to use; the one with the strongest fringes unless given"},
    {"gamma", &option_number, AT(input.gamma), NULL, .min = 0.2, .max = 3,
     .help = "The camera's counts to this power are proportional to the light; 1 unless given, and about 2.2 for sRGB"},
    {"step_deg", &option_amount, AT(recipe.fringes.step_deg), NULL, .min = -360, .max = 360,
     .help = "A stack's nominal step of phase from each frame to the next. It is positive if it changes the fringes as raising the part would, as when a Fizeau's cavity gets shorter. The wrong sign inverts the heights"},
    {"steps_deg", &option_angles, AT(recipe.fringes.steps_deg), NULL, .min = -1e5, .max = 1e5,
     .help = "Each frame's own shift of phase, in place of a stack's nominal step"},
    {"mosaic_deg", &option_angles, AT(recipe.fringes.mosaic_deg), NULL, .min = -360, .max = 360,
     .help = "The shifts of a mosaic's first 2 x 2 cell, row after row; 180,90,270,0 with an unknown sign unless given"},
    {"sign", &option_keyword, AT(recipe.fringes.sign), NULL, KEYWORDS(signs),
     .help = "The known sign of one term of an interferogram's heights, which settles theirs"},
    {"min_modulation", &option_number, AT(recipe.fringes.min_modulation), NULL, .min = 0.01, .max = 0.9,
     .help = "A pixel of a stack or a mosaic has data if its modulation is this share of the pupil's median; 0.35 unless given"},
    {"wrapped", &option_boolean, AT(recipe.wrapped), "false", .step = &step_unwrap,
     .help = "The map is wrapped phase, in any unit, and is to be unwrapped"},
    {"parts", &option_parts, AT(recipe.parts), NULL, .min = 1, .max = MOST_PARTS_IN_FRAME, .step = &step_part,
     .help = "Measure each separate part in the frame by itself, or only the one with this number in reading order"},
    {"reference", &option_text, AT(reference), NULL, .max = RESOURCE_NAME_MAX + 1 + FLAT_NAME_MAX, .step = &step_subtract,
     .help = "The calibrated flat, NAME/FLAT, that served as the reference, whose error is subtracted"},
    {"reference_circle", &option_circle, AT(reference_circle), NULL,
     .help = "Where the reference's calibrated circle lies, if the camera or zoom is not the calibration's"},
    {"subtract", &option_text, AT(subtract), NULL, .max = ID_SIZE - 1, .step = &step_subtract,
     .help = "The id of a measurement whose frame is held, subtracted as it is"},
    {"threshold_nm", &option_range, AT(recipe.threshold_nm), NULL, .min = -INFINITY, .max = INFINITY, .step = &step_threshold,
     .help = "Heights outside this range become no data"},
    {"mask", &option_text, AT(mask), NULL, .max = RESOURCE_NAME_MAX, .step = &step_aperture,
     .help = "A stored mask; only its pixels take part"},
    {"close", &option_count, AT(recipe.fit.plan.pupil.close), NULL, .min = 1, .max = MOST_GROWTH_PX, .step = &step_aperture,
     .help = "So many dilations, then as many trims: closes narrow gaps in the mask"},
    {"open", &option_count, AT(recipe.fit.plan.pupil.open), NULL, .min = 1, .max = MOST_GROWTH_PX, .step = &step_aperture,
     .help = "So many trims, then as many dilations: drops specks and thin spurs"},
    {"islands", &option_keyword, AT(recipe.fit.plan.pupil.islands), "auto", KEYWORDS(islands), .step = &step_aperture,
     .help = "Which connected regions of valid pixels to keep; auto drops the specks that lie apart from the part"},
    {"dilate", &option_count, AT(recipe.fit.plan.pupil.dilate), NULL, .min = 1, .max = MOST_GROWTH_PX, .step = &step_aperture,
     .help = "Passes that each widen the mask by a pixel, where the frame has data"},
    {"trim", &option_integer, AT(recipe.fit.plan.pupil.trim), "0", .min = 0, .max = FRAME_MAX_SIDE, .step = &step_aperture,
     .help = "Passes that each drop the pixels with a missing or off-frame neighbour among their four"},
    {"transform", &option_transform, AT(recipe.reshaping.transform), NULL, .min = -1e9, .max = 1e9, .step = &step_reshape,
     .help = "An affine or perspective map from (column, row, 1) to square pixels of pixel_mm"},
    {"flip", &option_flags, AT(recipe.reshaping.flip), NULL, KEYWORDS(flip_names), .step = &step_reshape,
     .help = "Mirror the frame"},
    {"rotate_deg", &option_amount, AT(recipe.reshaping.rotate_deg), NULL, .min = -360, .max = 360, .step = &step_reshape,
     .help = "Turn the frame counter-clockwise"},
    {"clear_rectangle", &option_rectangle, AT(recipe.fit.plan.pupil.rectangle), NULL, .min = -APERTURE_MAX_PX, .max = APERTURE_MAX_PX, .step = &step_aperture,
     .help = "Only the pixels in this rectangle take part"},
    {"clear_rectangle_mm", &option_sides, AT(recipe.rectangle_mm), NULL, .min = 1e-9, .max = 1e9, .step = &step_aperture,
     .help = "Only the pixels in a rectangle of this size, in the middle of the part, take part"},
    {"aperture", &option_aperture, AT(recipe.fit.plan.pupil.aperture), "auto", .step = &step_aperture,
     .help = "The unit circle; auto is the smallest that holds the pixels left after the trim"},
    {"clear_aperture", &option_number, AT(recipe.fit.plan.pupil.clear_aperture), "1", .min = 0.001, .max = 1, .step = &step_aperture,
     .help = "The share of the diameter that is judged, of the part before any trim"},
    {"clear_aperture_mm", &option_amount, AT(recipe.diameter_mm), NULL, .min = 1e-9, .max = 1e9, .step = &step_aperture,
     .help = "The diameter that is judged, as the drawing has it"},
    {"obscuration", &option_number, AT(recipe.fit.plan.pupil.obscuration), "0", .min = 0, .max = 0.999, .step = &step_aperture,
     .help = "A central disc to leave out, as a fraction of the unscaled radius"},
    {"incidence_deg", &option_amount, AT(recipe.incidence_deg), NULL, .min = 0, .max = 89, .step = &step_incidence,
     .help = "The angle between the beam and a flat's normal, about the y axis"},
    {"reflections", &option_count, AT(recipe.reflections), NULL, .min = 1, .max = 2, .step = &step_incidence,
     .help = "How often the beam meets that flat; 1 unless given, and 2 in a skip-flat test"},
    {"conic", &option_amount, AT(recipe.conic.constant), NULL, .min = -1000, .max = 1000, .step = &step_conic,
     .help = "The conic constant of a concave mirror at its centre of curvature, whose departure is taken off; -1 for a paraboloid"},
    {"radius_mm", &option_amount, AT(recipe.conic.radius_mm), NULL, .min = 1e-3, .max = 1e9,
     .help = "That mirror's radius of curvature at the vertex; the file's own unless given"},
    {"clip_sigma", &option_amount, AT(recipe.clip_sigma), NULL, .min = 2, .max = 1000, .step = &step_clip,
     .help = "Pixels whose residual is more than so many times its RMS become no data"},
    {"fill_px", &option_count, AT(recipe.fill_px), NULL, .min = 1, .max = 1000000, .step = &step_fill,
     .help = "Interpolate across holes of up to so many pixels"},
    {"lowpass_mm", &option_amount, AT(recipe.lowpass.mm), NULL, .min = 1e-9, .max = 1e9, .step = &step_filter,
     .help = "Filter out periods shorter than this"},
    {"lowpass_px", &option_amount, AT(recipe.lowpass.px), NULL, .min = 1e-9, .max = 1e9, .step = &step_filter,
     .help = "Filter out periods shorter than so many columns"},
    {"highpass_mm", &option_amount, AT(recipe.highpass.mm), NULL, .min = 1e-9, .max = 1e9, .step = &step_filter,
     .help = "Filter out periods longer than this"},
    {"highpass_px", &option_amount, AT(recipe.highpass.px), NULL, .min = 1e-9, .max = 1e9, .step = &step_filter,
     .help = "Filter out periods longer than so many columns"},
    {"filter", &option_keyword, AT(recipe.filter), NULL, KEYWORDS(filters),
     .help = "The kind of those filters; gaussian unless given"},
    {"filter_border", &option_keyword, AT(recipe.border), NULL, KEYWORDS(borders),
     .help = "Where a filter's window meets no data: weigh the rest (unless given), or drop the pixel"},
    {"bin", &option_count, AT(recipe.bin), NULL, .min = 1, .max = 1024, .step = &step_rescale,
     .help = "Average squares of so many pixels a side"},
    {"resize", &option_amount, AT(recipe.resize), NULL, .min = 0.5, .max = 8, .step = &step_rescale,
     .help = "Resample with so many times the pixels along each side; bin shrinks further"},
    {"basis", &option_keyword_or_name, AT(basis), "fringe", .max = RESOURCE_NAME_MAX, KEYWORDS_IN(bases),
     .help = "The polynomials and their ordering, or your own modes"},
    {"terms", &option_integer_or_auto, AT(recipe.fit.plan.terms), "auto", .min = 1, .max = ZERNIKE_MAX_TERMS,
     .help = "How many terms to fit; auto is 36, or fewer where the aperture cannot carry them, or all of a stored basis's modes"},
    {"zernike_terms", &option_integer, AT(zernike_terms), NULL, .min = 0, .max = MOST_TERMS_WITH_MODES,
     .help = "How many Fringe terms to fit together with a stored basis; 0 unless given, and 3 for piston and tilt"},
    {"target_rms_nm", &option_target, AT(recipe.fit.target_rms_nm), NULL, .min = 1e-9, .max = 1e9,
     .help = "Fit the fewest orders that leave this residual, or with auto those that help; terms is then the most"},
    {"normalization", &option_keyword, AT(recipe.fit.normalization), NULL, KEYWORDS(normalization_names),
     .help = "The scale of the coefficients; peak for the Fringe sets and rms for the others unless given"},
    {"remove", &option_keyword_set, AT(recipe.fit.plan.remove), "piston,tilt", KEYWORDS_IN(aberrations),
     .help = "Terms that are fitted by themselves and taken off the surface"},
    {"precision", &option_keyword, AT(recipe.fit.precision), "auto", KEYWORDS(precision_names),
     .help = "The arithmetic on each pixel; auto takes mixed wherever it keeps the promised accuracy"},
    {"solver", &option_keyword, AT(recipe.fit.plan.method), NULL, KEYWORDS(solvers),
     .help = "The method of the fit; moments unless given, and always dense for a stored basis"},
    {"metrics", &option_flags, AT(metrics.named), NULL, KEYWORDS_IN(metric_table),
     .help = "Figures beyond PV and RMS"},
    {"use_wavelength_nm", &option_number, AT(use_wavelength_nm), NULL, .min = 1e-3, .max = 1e7,
     .help = "The light in which the part will work, for strehl and psf; the instrument's unless given"},
    {"index", &option_number, AT(metrics.index), NULL, .min = LEAST_INDEX, .max = MOST_INDEX,
     .help = "A window's refractive index at the instrument's wavelength, for parallelism"},
    {"pvq_percent", &option_number, AT(metrics.pvq_percent), NULL, .min = 50, .max = 100,
     .help = "The share of the pixels that pvq holds; 99.8 unless given"},
    {"slope_stencil", &option_keyword, AT(metrics.stencil), NULL, KEYWORDS(stencils),
     .help = "The differences that slope takes; central unless given"},
    {"slope_lowpass_mm", &option_amount, AT(metrics.slope_lowpass_mm), NULL, .min = 1e-9, .max = 1e9,
     .help = "A Gaussian low-pass for slope and curvature alone"},
    {"bands_mm", &option_bands, AT(metrics.bands_mm), NULL, .min = 1e-9, .max = 1e9,
     .help = "The ranges of periods whose RMS, less the figure, psd gives; all that the frame supports unless given"},
    {"window_mm", &option_amount, AT(metrics.window_mm), NULL, .min = 1e-9, .max = 1e9,
     .help = "The side of subaperture's window; a quarter of the part unless given"},
    {"limits", &option_rule, AT(limits_text), NULL, .max = LIMITS_TEXT_MAX,
     .help = "Tolerances for a verdict, as in surface.pv_nm<63.3,metrics.pvr_nm<0.1 waves. They add to a profile's, unless they begin with none"},
    {"callout", &option_rule, AT(callout), NULL, .max = CALLOUT_TEXT_MAX,
     .help = "Tolerances as a drawing has them, as in 3/0.5(0.25/0.1) RMSi<20, or 13/ for a wavefront"},
    {"callout_wavelength_nm", &option_number, AT(callout_wavelength_nm), NULL, .min = 1e-3, .max = 1e7,
     .help = "The wavelength of the callout's fringes; the callout's own, else 546.07"},
    {"uncertainty", &option_rule, AT(uncertainty), NULL, .max = LIMITS_TEXT_MAX,
     .help = "An expanded uncertainty for each figure, as in surface.pv_nm:4,surface.rms_nm:0.5. A value within it of its limit is undecided"},
    {"accept", &option_warning_set, AT(accept), NULL,
     .help = "Doubts that you take on yourself, so that they do not withhold the verdict"},
    {"source", &option_text, AT(labels[LABEL_SOURCE]), NULL, .max = LABEL_MAX,
     .help = "A name for the instrument"},
    {"part", &option_text, AT(labels[LABEL_PART]), NULL, .max = LABEL_MAX,
     .help = "A name for the part"},
    {"lot", &option_label, AT(labels[LABEL_LOT]), NULL, .max = LABEL_MAX,
     .help = "The lot that the part belongs to"},
    {"operator", &option_label, AT(labels[LABEL_OPERATOR]), NULL, .max = LABEL_MAX,
     .help = "Who measured the part"},
    {"drawing", &option_label, AT(labels[LABEL_DRAWING]), NULL, .max = LABEL_MAX,
     .help = "The number of the drawing that the part is made to"},
    {"profile", &option_text, AT(profile), NULL, .max = RESOURCE_NAME_MAX,
     .help = "A stored set of options, which the others override"},
    {"keep", &option_keyword, AT(keep), "auto", KEYWORDS(keeps),
     .help = "What is on disk before the reply: the result, the uploaded bytes too, or nothing; auto keeps the bytes of a result that has a verdict or a part"},
    {"draft", &option_boolean, AT(draft), "false",
     .help = "A trial: as keep=none, and neither published, streamed nor the latest"},
    {"wait", &option_boolean, AT(wait), "true",
     .help = "With false, the answer is 202 as soon as the frame is safe on disk"},
    {"key", &option_text, AT(key), NULL, .max = LABEL_MAX,
     .help = "A retry key: the same key again gives the first measurement"},
    {"unset", &option_names, 0, NULL,
     .help = "Options that are not to be inherited from the profile, or from the measurement that is analysed again"},
};
/* clang-format on */

const struct option_table measure_option_table = OPTION_TABLE(measure_rows);
const struct option_table mask_option_table = OPTION_TABLE(mask_rows);
_Static_assert((int)TERMS_AUTO == (int)OPTION_AUTO, "terms=auto is parsed straight into the spec");

static bool check_one_unit(const char *in_px, bool has_px, const char *in_mm, bool has_mm,
                           struct error *err)
{
    return !has_px || !has_mm ||
           error_set(err, ERR_BAD_OPTION, "%s and %s are both given; set one of them to none",
                     in_px, in_mm);
}

/* A limit needs explicit bands or a window, since their defaults vary with the part's size. */
static bool switch_on_metric(const struct limit *limit, struct metric_spec *metrics,
                             struct error *err)
{
    int metric = limit->named->metric;
    const char *lacking = metric == METRIC_PSD && metrics->bands_mm.count == 0      ? "bands_mm"
                          : metric == METRIC_SUBAPERTURE && metrics->window_mm == 0 ? "window_mm"
                                                                                    : NULL;
    unsigned added = metric == METRIC_ALL ? 0 : 1U << metric & ~metrics->named;
    metrics->named |= added;
    metrics->only_limited |= added;
    return !lacking ||
           error_set(err, ERR_BAD_OPTION, "a limit on %s needs %s", limit->named->path, lacking);
}

/* PVr is the only value in a callout that depends on `remove`. */
static bool add_drawn_limit(struct measure_options *options, struct limit limit, struct error *err)
{
    if (limit.named->metric == METRIC_PVR &&
        options->recipe.fit.plan.remove & ~(PLANE_TERMS | 1U << ABERRATION_POWER))
        return error_set(err, ERR_BAD_OPTION,
                         "remove takes off form that the callout's PVr limits; remove no more "
                         "than piston, tilt and power");
    options->metrics.of_fields |= 1U << limit.named->metric;
    return limits_add(&options->limits, limit, err);
}

static bool read_limits(struct measure_options *options, struct error *err)
{
    struct limits *limits = &options->limits;
    struct callout callout;
    bool ok = callout_parse(options->callout, options->callout_wavelength_nm, &callout, err) &&
              limits_parse(options->limits_text, limits, err);
    options->callout_wavelength_nm = callout.wavelength_nm;
    options->callout_of_wavefront = callout.of_wavefront;
    options->metrics.field_mm = callout.field_mm;
    for (int i = 0; ok && i < callout.limits.count; i++)
        ok = add_drawn_limit(options, callout.limits.items[i], err);
    for (int i = 0; ok && i < limits->count; i++)
        ok = switch_on_metric(&limits->items[i], &options->metrics, err);
    return ok && limits_check_signs(limits, err);
}

/* An option that only qualifies a step gets its default when that step is on. */
static bool complete_steps_and_metrics(struct measure_options *options, struct error *err)
{
    struct recipe *recipe = &options->recipe;
    struct metric_spec *metrics = &options->metrics;
    if (!check_one_unit("lowpass_px", recipe->lowpass.px > 0, "lowpass_mm", recipe->lowpass.mm > 0,
                        err) ||
        !check_one_unit("highpass_px", recipe->highpass.px > 0, "highpass_mm",
                        recipe->highpass.mm > 0, err) ||
        !check_one_unit("clear_rectangle",
                        options->recipe.fit.plan.pupil.rectangle.kind != RECTANGLE_NONE,
                        "clear_rectangle_mm", recipe->rectangle_mm.count > 0, err) ||
        !read_limits(options, err))
        return false;
    if (*options->callout && cutoff_given(recipe->highpass))
        return error_set(err, ERR_BAD_OPTION,
                         "a high-pass takes off the form that a callout limits; judge the two in "
                         "separate analyses, or limit waviness with bands_mm");
    if (recipe->reshaping.transform.count > 0 &&
        options->recipe.fit.plan.pupil.aperture.kind == APERTURE_INSCRIBED)
        return error_set(err, ERR_BAD_OPTION,
                         "transform leaves the inscribed circle no circle; use aperture=auto, or "
                         "give one on the new grid");
    if (is_interferogram(&options->input) && options->input.interferogram != INTERFEROGRAM_SINGLE &&
        isnan(recipe->fringes.min_modulation))
        recipe->fringes.min_modulation = MIN_MODULATION;
    if (step_filter.given(recipe) && recipe->filter == OPTION_UNSET)
        recipe->filter = FILTER_GAUSSIAN;
    if ((step_filter.given(recipe) || metrics->slope_lowpass_mm > 0) &&
        recipe->border == OPTION_UNSET)
        recipe->border = BORDER_RENORMALIZE;
    if (metric_wanted(metrics, METRIC_PVQ) && isnan(metrics->pvq_percent))
        metrics->pvq_percent = PVQ_PERCENT;
    if (metric_wanted(metrics, METRIC_SLOPE) && metrics->stencil == OPTION_UNSET)
        metrics->stencil = STENCIL_CENTRAL;
    metrics->border = recipe->border;
    return true;
}

bool basis_is_built_in(const char *name)
{
    for (int i = 0; i < BASIS_COUNT; i++)
        if (names_equal(name, bases[i].name))
            return true;
    return false;
}

static bool choose_polynomials(struct plan_spec *plan, const struct basis_info *basis,
                               struct error *err)
{
    plan->basis = (int)(basis - bases);
    if (plan->method == OPTION_UNSET)
        plan->method = METHOD_MOMENTS;
    return plan->terms <= basis->max_terms ||
           error_set(err, ERR_BAD_OPTION, "terms cannot be %d: basis=%s has %d at most%s",
                     plan->terms, basis->name, basis->max_terms,
                     plan->basis == BASIS_FRINGE ? "; fringe-extended goes further" : "");
}

/* The caller loads the modes themselves, from the store. */
static bool choose_modes(struct measure_options *options, struct error *err)
{
    struct plan_spec *plan = &options->recipe.fit.plan;
    const char *conflict = plan->method == METHOD_MOMENTS
                               ? "solver=moments, which fits only polynomials; use solver=dense"
                           : options->recipe.fit.target_rms_nm != 0
                               ? "target_rms_nm, which chooses among orders; set that to none, and "
                                 "count modes with terms"
                           : recipe_step_with(&options->recipe, STEP_ALTERS)
                               ? "transform, flip, rotate_deg, bin, resize or a filter, which "
                                 "would alter the frame but "
                                 "not the modes; set those to none"
                               : NULL;
    plan->basis = BASIS_FRINGE;
    plan->method = METHOD_DENSE;
    plan->modes.zernike_terms = options->zernike_terms = max_int(options->zernike_terms, 0);
    return !conflict || error_set(err, ERR_BAD_OPTION,
                                  "basis=%s is not built in, and a stored basis cannot go with %s",
                                  options->basis, conflict);
}

bool measure_options_parse(const struct settings *settings, struct measure_options *options,
                           struct error *err)
{
    *options = (struct measure_options){0}; /* for the fields that no option sets */
    if (!options_parse(&measure_option_table, settings, options, err))
        return false;
    struct plan_spec *plan = &options->recipe.fit.plan;
    const struct basis_info *basis = basis_named(options->basis);
    if (!(basis ? choose_polynomials(plan, basis, err) : choose_modes(options, err)))
        return false;
    if (plan->pupil.obscuration >= plan->pupil.clear_aperture)
        return error_set(err, ERR_BAD_OPTION,
                         "obscuration=%g covers clear_aperture=%g; it must be smaller",
                         plan->pupil.obscuration, plan->pupil.clear_aperture);
    if (plan->pupil.clear_aperture < 1 && options->recipe.diameter_mm > 0)
        return error_set(err, ERR_BAD_OPTION,
                         "clear_aperture and clear_aperture_mm are both given; set the first to 1, "
                         "or the second to none");
    plan->pupil.doubts_outline = true;
    options->input.corrected = *options->reference || *options->subtract;
    options->input.counts_fringes = options->recipe.wrapped || is_oblique(&options->recipe);
    if (options->draft && options->keep == KEEP_FRAME)
        return error_set(err, ERR_BAD_OPTION,
                         "a draft is not kept, so it cannot go with keep=frame");
    if (options->draft) { /* a repeat of it does no harm, so it needs no retry key */
        options->keep = KEEP_NONE;
        *options->key = '\0';
    }
    if (options->keep == KEEP_NONE && !options->wait)
        return error_set(
            err, ERR_BAD_OPTION,
            "wait=false puts the job on disk, so it cannot go with keep=none or draft");
    if (*options->reference && !strchr(options->reference, '/'))
        return error_set(err, ERR_BAD_OPTION,
                         "reference must name a calibration and one of its flats, as in %s/A",
                         options->reference);
    plan->pupil.pixel_aspect = isnan(options->input.pixel_aspect) ? 1 : options->input.pixel_aspect;
    if (options->recipe.fit.normalization == OPTION_UNSET)
        options->recipe.fit.normalization = bases[plan->basis].normalization;
    return complete_steps_and_metrics(options, err) && input_options_check(&options->input, err);
}

/* Whether the result will show, or judge, a figure of form. */
static bool asks_for_form(const struct measure_options *options)
{
    for (const struct named_value *named = named_values; named < named_values + named_value_count;
         named++)
        if (named->group & ON_FORM && named->metric != METRIC_ALL &&
            metric_wanted(&options->metrics, named->metric))
            return true;
    for (int i = 0; i < options->limits.count; i++)
        if (options->limits.items[i].named->group & ON_FORM)
            return true;
    return false;
}

/* Whether the figure holds power, whatever `remove` names. */
static bool limits_power(const struct measure_options *options, const struct limit *limit)
{
    const struct basis_info *basis = basis_named(options->basis);
    if (limit->named->group & ON_COEFFICIENTS && basis && limit->position < basis->max_terms) {
        struct term term = basis->term(limit->position);
        return term.n == 2 && term.m == 0;
    }
    return limit->named->group & ON_POWER ||
           limit->named == named_value_at(METRICS_PATH "seidel.focus_nm");
}

static bool check_callout_quantity(const struct measure_options *options, struct error *err)
{
    bool of_surface = options->metrics.light.reflected;
    return !*options->callout || options->callout_of_wavefront != of_surface ||
           error_set(err, ERR_BAD_OPTION,
                     "a %s callout limits a %s, and these heights are of a %s; write %s, or if "
                     "they are not, give quantity=%s",
                     of_surface ? "13/" : "3/", quantity_names[of_surface],
                     quantity_names[!of_surface], of_surface ? "3/" : "13/",
                     quantity_names[of_surface]);
}

bool measure_options_check_frame(const struct measure_options *options, struct grid grid,
                                 struct warnings *warnings, struct error *err)
{
    const struct recipe *recipe = &options->recipe;
    const struct metric_spec *metrics = &options->metrics;
    bool filtered = step_filter.given(recipe), sloped = metric_wanted(metrics, METRIC_SLOPE);
    const struct fringes *fringes = &recipe->fringes;
    bool stored = !basis_is_built_in(options->basis);
    double pixel_mm = grid.pixel_mm;
    const struct {
        bool idle;
        const char *message;
    } qualifiers[] = {
        {(fringes->step_deg != 0 || fringes->steps_deg.count > 0) &&
             fringes->kind != INTERFEROGRAM_STACK,
         "step_deg and steps_deg need interferogram=stack"},
        {fringes->mosaic_deg.count > 0 && fringes->kind != INTERFEROGRAM_MOSAIC,
         "mosaic_deg needs interferogram=mosaic"},
        {!isnan(fringes->min_modulation) && !step_demodulate.given(recipe),
         "min_modulation needs interferogram=stack or mosaic"},
        {(fringes->sign > 0 || !isnan(options->input.gamma)) && !has_fringes(recipe),
         "sign and gamma need an interferogram"},
        {recipe->filter != OPTION_UNSET && !filtered,
         "filter needs a low-pass or high-pass cut-off"},
        {recipe->border != OPTION_UNSET && !filtered && metrics->slope_lowpass_mm == 0,
         "filter_border needs a cut-off"},
        {!isnan(metrics->pvq_percent) && !metric_wanted(metrics, METRIC_PVQ),
         "pvq_percent needs metrics=pvq"},
        {(metrics->stencil != OPTION_UNSET || metrics->slope_lowpass_mm > 0) && !sloped,
         "slope_stencil and slope_lowpass_mm need metrics=slope"},
        {metrics->bands_mm.count > 0 && !metric_wanted(metrics, METRIC_PSD),
         "bands_mm needs metrics=psd"},
        {metrics->window_mm > 0 && !metric_wanted(metrics, METRIC_SUBAPERTURE),
         "window_mm needs metrics=subaperture"},
        {!isnan(options->callout_wavelength_nm) && !*options->callout,
         "callout_wavelength_nm needs callout"},
        {options->zernike_terms > 0 && !stored, "zernike_terms needs a stored basis; use terms"},
        {!isnan(options->use_wavelength_nm) && !metric_wanted(metrics, METRIC_STREHL) &&
             !metric_wanted(metrics, METRIC_PSF),
         "use_wavelength_nm needs metrics=strehl or psf"},
        {!isnan(metrics->index) && !metric_wanted(metrics, METRIC_PARALLELISM),
         "index needs metrics=parallelism"},
        {recipe->conic.radius_mm > 0 && !step_conic.given(recipe), "radius_mm needs conic"},
    };
    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        if (qualifiers[i].idle)
            warning_add(warnings, WARN_OPTION_IGNORED, "%s", qualifiers[i].message);
    if (stored && options->input.origin == ORIGIN_BOTTOM)
        warning_add_on(
            warnings, WARN_TREATED_DIFFERENTLY, ON_FIT,
            "origin=bottom turns the frame but not the modes, whose row 0 must be the top");
    if (stored && (grid.window.left || grid.window.top))
        warning_add_on(
            warnings, WARN_TREATED_DIFFERENTLY, ON_FIT,
            "offset_px does not move the modes, which must have been cropped as this frame was");
    if (recipe->reshaping.transform.count > 0 && grid.aspect != 1)
        warning_add(
            warnings, WARN_OPTION_IGNORED,
            "transform starts from columns and rows, so it must itself allow for pixel_aspect");
    if (cutoff_given(recipe->highpass) && asks_for_form(options))
        warning_add(
            warnings, WARN_FORM_FILTERED,
            "the coefficients, power, iso, seidel, pvr and strehl are of what the high-pass "
            "leaves, and not of the part's form");
    unsigned unfocused = 0;
    for (int i = 0; i < options->limits.count; i++) {
        const struct named_value *named = options->limits.items[i].named;
        if (named == named_value_at(METRICS_PATH "radius_m") &&
            !require_pixel_mm(pixel_mm, "a limit on radius_m", err))
            return false;
        if (step_conic.given(recipe) && named->group & ~unfocused &&
            limits_power(options, &options->limits.items[i])) {
            unfocused |= named->group;
            warning_add_on(warnings, WARN_FOCUS_UNKNOWN, named->group & ~ON_SIGN,
                           "%s follows the mirror's distance from the interferometer",
                           named->stride ? "the coefficient of power" : named->path);
        }
    }
    if (recipe->incidence_deg > 0 && metric_wanted(metrics, METRIC_PARALLELISM))
        return error_set(
            err, ERR_BAD_OPTION,
            "parallelism is of a window that faces the beam, so it cannot go with incidence_deg");
    return check_callout_quantity(options, err) && recipe_check(recipe, pixel_mm, err) &&
           metrics_check(metrics, pixel_mm, err);
}
