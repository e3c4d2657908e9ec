#include "proto/measurement/view_options.h"

#include "proto/measurement/list_options.h"

/* clang-format off */
static const struct option_def map_rows[] = {
    {"view", &option_keyword, offsetof(struct map_options, shown.view), "surface", KEYWORDS_IN(views),
     .help = "Which map; surface is the frame less the removed terms, and residual is the frame less the whole fit"},
    {"tilt_fringes", &option_amount, offsetof(struct map_options, shown.tilt_fringes), NULL, .min = -1e4, .max = 1e4,
     .help = "For view=fringes, fringes of tilt to add along x, across the circle"},
    {"extend_mm", &option_amount, offsetof(struct map_options, shown.extend_mm), NULL, .min = 1e-9, .max = 1e9,
     .help = "For view=removal, widen the frame by this on each side, and continue the heights over all of it"},
    {"format", &option_keyword, offsetof(struct map_options, format), "npy", KEYWORDS_IN(exporters),
     .help = "The file format"},
    {"pixel_mm", &option_number, offsetof(struct map_options, pixel_mm), NULL, .min = 1e-9, .max = 1e6,
     .help = "The pitch of the columns to write in the file; the map's own unless given"},
    {"size", &option_integer, offsetof(struct map_options, picture.size), NULL, .min = 1, .max = PICTURE_MAX_SIDE,
     .help = "PNG: its longer side; the map's own, up to the limit, unless given"},
    {"palette", &option_keyword, offsetof(struct map_options, picture.palette), NULL, KEYWORDS(palette_names),
     .help = "PNG: the colours; sequential unless given"},
    {"scale", &option_keyword, offsetof(struct map_options, picture.scale), NULL, KEYWORDS(scale_names),
     .help = "PNG: from the lowest value to the highest (unless given), from 1% to 99%, or by rank"},
    {"range", &option_range, offsetof(struct map_options, picture.range), NULL, .min = -1e30, .max = 1e30,
     .help = "PNG: the values at the ends of a linear scale"},
};
/* clang-format on */

static const char *const term_formats[] = {"csv"};
static const struct option_def term_rows[] = {{"format", &option_keyword,
                                               offsetof(struct map_options, format), "csv",
                                               KEYWORDS(term_formats), .help = "The file format"}};

const struct option_table terms_option_table = OPTION_TABLE(term_rows);
const struct option_table map_option_table = OPTION_TABLE(map_rows);
const struct option_table flat_map_option_table = {map_rows + 3, COUNT_OF(map_rows) - 3};

const char *const table_formats[] = {"json", "csv"};

#define AT(field) offsetof(struct curve_options, field)

/* Each of the three tables is a run of these rows. */
/* clang-format off */
static const struct option_def curve_rows[] = {
    {"from", &option_place, AT(from), NULL, .min = -INFINITY, .max = INFINITY,
     .help = "Where the line starts; the left end of the row nearest the circle's centre unless given"},
    {"to", &option_place, AT(to), NULL, .min = -INFINITY, .max = INFINITY,
     .help = "Where it ends; the right end of that row unless given"},
    {"format", &option_keyword, AT(format), "json", KEYWORDS(table_formats),
     .help = "A list for each column, or a table"},
    {"view", &option_keyword, AT(view), "surface", .keywords = {&views[0].name, sizeof *views, VIEW_PSD},
     .help = "Which map"},
    {"bins", &option_integer, AT(bins), "100", .min = 1, .max = 10000,
     .help = "How many, from the least value to the greatest"},
};
/* clang-format on */

const struct option_table profile_option_table = {curve_rows, 4},
                          histogram_option_table = {curve_rows + 2, 3},
                          psd_option_table = {curve_rows + 2, 1};
