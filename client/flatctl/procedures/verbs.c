/* flatctl combine, rotation, stitch and homogeneity: from files to the map that is derived from
 * them. */
#include "client/flatctl/measure.h"
#include "client/flatctl/procedures/derive.h"
#include "proto/measurement/measure_options.h"

#include <limits.h>

/* clang-format off */
static const struct option_def align_rows[] = {
    {"align", &option_keyword, 0, "camera", KEYWORDS(alignment_names),
     .help = "Leave each map where it lies on the camera, or lay its outline or its fiducials on the first's"}};
static const struct option_def refine_rows[] = {
    {"refine", &option_keyword, 0, "none", KEYWORDS(refinement_names), .help = "With position, correct the stated places from the overlaps"}};

/* A list's columns. One with no default must be there. */
static const struct option_def sum_columns[] = {
    {"weight", &option_number, 0, "1", .min = -1e6, .max = 1e6},
    {"rotate_deg", &option_number, 0, "0", .min = -360, .max = 360},
    {"flip", &option_flags, 0, "none", KEYWORDS(flip_names)}};
static const struct option_def turn_columns[] = {{"rotate_deg", &option_number, 0, NULL, .min = -360, .max = 360}};
static const struct option_def place_columns[] = {
    {"x_mm", &option_number, 0, NULL, .min = -1e6, .max = 1e6},
    {"y_mm", &option_number, 0, NULL, .min = -1e6, .max = 1e6},
    {"angle_deg", &option_number, 0, "0", .min = -360, .max = 360}};

enum { BLANK_FILES = 4 };

struct blank_flags {
    char files[BLANK_FILES][PATH_MAX];
    double index, thickness_mm;
};

#define AT(field) offsetof(struct blank_flags, field)

static const struct option_def blank_rows[] = {
    {"front", &option_text, AT(files[0]), NULL, .max = PATH_MAX - 1, .help = "The file of the blank's front face"},
    {"back", &option_text, AT(files[1]), NULL, .max = PATH_MAX - 1, .help = "That of its back face, seen through the front"},
    {"through", &option_text, AT(files[2]), NULL, .max = PATH_MAX - 1, .help = "That of the return flat, seen through the blank"},
    {"cavity", &option_text, AT(files[3]), NULL, .max = PATH_MAX - 1, .help = "That of the return flat, with the blank taken out"},
    {"index", &option_number, AT(index), NULL, .min = LEAST_INDEX, .max = MOST_INDEX, .help = "The glass's refractive index"},
    {"thickness_mm", &option_number, AT(thickness_mm), NULL, .min = 1e-3, .max = 1e4, .help = "The blank's thickness"},
};
/* clang-format on */

static const struct option_table align_table = OPTION_TABLE(align_rows),
                                 refine_table = OPTION_TABLE(refine_rows),
                                 blank_table = OPTION_TABLE(blank_rows);

/* The caller owns *maps, and clears *derive. */
static enum outcome measure_list(struct derive *derive, struct option_table columns, bool on_camera,
                                 json_t **maps)
{
    struct invocation *invocation = derive->invocation;
    if (!read_own_flags(invocation, &(int){0}))
        return OUTCOME_USAGE;
    if (invocation->word_count != 1)
        return complain(
            OUTCOME_USAGE,
            "name one list of files, whose first line names its columns, as in: file %s",
            columns.rows[0].name);
    enum outcome outcome = derive_share_options(derive, on_camera);
    return outcome == OUTCOME_DONE
               ? derive_measure_list(derive, invocation->words[0], &columns, maps)
               : outcome;
}

static enum outcome run_listed(struct invocation *invocation, struct option_table columns,
                               bool on_camera, const char *label, const char *route)
{
    struct derive derive = {.invocation = invocation};
    json_t *maps = NULL;
    enum outcome outcome = measure_list(&derive, columns, on_camera, &maps);
    if (outcome == OUTCOME_DONE)
        outcome = derive_ask(&derive, label, route, json_pack("{sO}", "maps", maps));
    json_decref(maps);
    derive_clear(&derive);
    return outcome;
}

static enum outcome run_combine(struct invocation *invocation)
{
    return run_listed(invocation, (struct option_table)OPTION_TABLE(sum_columns), true, "the sum",
                      "/v1/combinations");
}

static enum outcome run_stitch(struct invocation *invocation)
{
    return run_listed(invocation, (struct option_table)OPTION_TABLE(place_columns), false,
                      "the stitch", "/v1/stitches");
}

/* The bench comes first, so that the latest result is the part's. It is not the part, and is not
 * judged as one. */
static enum outcome run_rotation(struct invocation *invocation)
{
    struct derive derive = {.invocation = invocation}, of_bench = derive;
    struct error err;
    json_t *maps = NULL;
    enum outcome outcome =
        measure_list(&derive, (struct option_table)OPTION_TABLE(turn_columns), true, &maps);
    if (outcome == OUTCOME_DONE &&
        !settings_overlay(&of_bench.of_outcome, &derive.of_outcome, &err))
        outcome = complain_of_memory();
    static const char *const of_part[] = {"limits", "callout",  "callout_wavelength_nm",
                                          "part",   "lot",      "drawing",
                                          "conic",  "radius_mm"};
    for (size_t i = 0; i < COUNT_OF(of_part); i++)
        settings_remove(&of_bench.of_outcome, of_part[i]);
    if (outcome == OUTCOME_DONE)
        outcome =
            derive_ask(&of_bench, "the bench", "/v1/averages",
                       json_pack("{sO ss ss}", "maps", maps, "of", "bench", "align", "camera"));
    if (outcome == OUTCOME_DONE)
        outcome = derive_ask(&derive, "the part", "/v1/averages", json_pack("{sO}", "maps", maps));
    json_decref(maps);
    derive_clear(&derive);
    derive_clear(&of_bench);
    return outcome;
}

static enum outcome run_homogeneity(struct invocation *invocation)
{
    struct blank_flags flags;
    if (!read_own_flags(invocation, &flags))
        return OUTCOME_USAGE;
    if (invocation->word_count > 0 || invocation->own.count < (int)COUNT_OF(blank_rows))
        return complain(OUTCOME_USAGE, "give --front, --back, --through and --cavity each a file, "
                                       "with --index and --thickness-mm");
    for (int i = 0; i < BLANK_FILES * BLANK_FILES; i++)
        if (i / BLANK_FILES < i % BLANK_FILES &&
            strcmp(flags.files[i / BLANK_FILES], flags.files[i % BLANK_FILES]) == 0)
            return complain(OUTCOME_USAGE, "%s is given twice; the test needs four measurements",
                            flags.files[i % BLANK_FILES]);
    struct derive derive = {.invocation = invocation};
    json_t *ids = json_array(), *body = json_object();
    enum outcome outcome = derive_share_options(&derive, true);
    for (int i = 0; outcome == OUTCOME_DONE && i < BLANK_FILES; i++) {
        outcome = measure_listed(invocation, &derive.of_maps, "", flags.files[i], ids);
        json_object_set(body, blank_rows[i].name, json_array_get(ids, i));
    }
    if (outcome == OUTCOME_DONE)
        outcome = derive_ask(&derive, "the blank", "/v1/homogeneity", json_incref(body));
    json_decref(ids);
    json_decref(body);
    derive_clear(&derive);
    return outcome;
}

/* clang-format off */
const struct verb
    verb_combine = {"combine", "LIST [--align HOW] [--OPTION VALUE]...", "Add or subtract maps, with flips and turns",
                    &align_table, run_combine, true},
    verb_rotation = {"rotation", "LIST [--align HOW] [--OPTION VALUE]...", "Tell a part from the bench, by maps in which it was turned",
                     &align_table, run_rotation, true},
    verb_stitch = {"stitch", "LIST [--refine position] [--OPTION VALUE]...", "Make one map of a part that is larger than the aperture",
                   &refine_table, run_stitch, true},
    verb_homogeneity = {"homogeneity", "--front FILE --back FILE --through FILE --cavity FILE --index N --thickness-mm MM",
                        "Map a blank's refractive index", &blank_table, run_homogeneity, true};
/* clang-format on */
