/* flatctl export: a map, or its terms, as a file. */
#include "client/flatctl/ask.h"
#include "proto/measurement/view_options.h"

struct export_flags {
    struct map_options map;
    char output[4096];
    bool coefficients, mtf;
};

#define AT(field) offsetof(struct export_flags, field)

/* clang-format off */
static const struct option_def rows[] = {
    {"output", &option_text, AT(output), NULL, .max = 4095, .help = "The file to write, or - for standard output"},
    {"format", &option_keyword, AT(map.format), NULL, KEYWORDS_IN(exporters),
     .help = "The file format; from the file's ending unless given, with .dat for Zygo"},
    {"view", &option_keyword, AT(map.shown.view), NULL, KEYWORDS_IN(views), .help = "Which map of a measurement; surface unless given"},
    {"tilt_fringes", &option_amount, AT(map.shown.tilt_fringes), NULL, .min = -1e4, .max = 1e4, .help = "For --view fringes, fringes of tilt to add"},
    {"extend_mm", &option_amount, AT(map.shown.extend_mm), NULL, .min = 1e-9, .max = 1e9,
     .help = "For --view removal, how far to continue the map past its frame"},
    {"pixel_mm", &option_number, AT(map.pixel_mm), NULL, .min = 1e-9, .max = 1e6,
     .help = "The pitch of the columns to write in the file; the map's own unless given"},
    {"size", &option_integer, AT(map.picture.size), NULL, .min = 1, .max = PICTURE_MAX_SIDE, .help = "PNG: its longer side"},
    {"palette", &option_keyword, AT(map.picture.palette), NULL, KEYWORDS(palette_names), .help = "PNG: the colours"},
    {"scale", &option_keyword, AT(map.picture.scale), NULL, KEYWORDS(scale_names), .help = "PNG: how values become colours"},
    {"coefficients", &option_boolean, AT(coefficients), "false", .help = "Write the terms as CSV, in place of a map"},
    {"mtf", &option_boolean, AT(mtf), "false", .help = "Write the MTF along x and y as CSV, in place of a map"},
};
/* clang-format on */

static const struct option_table flag_table = OPTION_TABLE(rows);

static const char *format_for(const char *path)
{
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < COUNT_OF(exporters); i++)
        if (names_equal(dot + 1, exporters[i].extension))
            return exporters[i].name;
    return NULL;
}

static enum outcome run(struct invocation *invocation)
{
    struct export_flags flags;
    struct settings *query = &invocation->own;
    struct error err;
    if (!read_own_flags(invocation, &flags))
        return OUTCOME_USAGE;
    if (invocation->word_count != 1 || !*flags.output)
        return complain(OUTCOME_USAGE, "name one measurement, and a file with --output");
    settings_remove(query, "output");
    settings_remove(query, "coefficients");
    settings_remove(query, "mtf");
    if (!flags.coefficients && flags.map.format == OPTION_UNSET) {
        const char *format = flags.mtf ? "csv" : format_for(flags.output);
        if (!format || !settings_add(query, "format", format, &err))
            return complain(OUTCOME_USAGE, "the name %s does not say what to write; give --format",
                            flags.output);
    }
    char path[512];

    enum outcome outcome = find_route(invocation,
                                      flags.coefficients ? "coefficients"
                                      : flags.mtf        ? "mtf"
                                                         : "map",
                                      path, sizeof path);
    if (outcome != OUTCOME_DONE)
        return outcome;
    return ask_and_save(own_node(invocation), invocation->words[0],
                        &(struct call){"GET", path, .options = query}, flags.output);
}

const struct verb verb_export = {"export",
                                 "ID|latest|NAME/FLAT --output FILE [--view VIEW]",
                                 "Save a map, or its terms, for another program",
                                 &flag_table,
                                 run,
                                 false};
