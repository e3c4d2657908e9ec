/* flatctl simulate: frames with a known answer, saved to a file or sent as an instrument would. */
#include "client/flatctl/acquisition.h"
#include "client/flatctl/measure.h"
#include "client/flatctl/output.h"
#include "client/flatctl/practice/sets.h"
#include "client/flatctl/set_list.h"
#include "proto/formats/npy.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_WIDTH "512"
enum { LIST_MAX = 16383 };

struct simulate_flags {
    char coefficients[LIST_MAX + 1], output[1024], set[1024], angles[1024];
    double noise_nm, dropouts, tilt_fringes, rate_hz;
    int seed, count, test;
};

#define AT(field) offsetof(struct simulate_flags, field)

/* clang-format off */
static const struct option_def rows[] = {
    {"coefficients", &option_text, AT(coefficients), "power=25", .max = LIST_MAX,
     .help = "Nanometres of each term, by its name or its number in the basis: power=25,coma-x=-4,16=1.5"},
    {"noise_nm", &option_number, AT(noise_nm), "0", .min = 0, .max = 1e9,
     .help = "The standard deviation of white noise"},
    {"dropouts", &option_number, AT(dropouts), "0", .min = 0, .max = 1,
     .help = "The share of pixels without data, drawn afresh for each frame"},
    {"tilt_fringes", &option_number, AT(tilt_fringes), NULL, .min = -1e4, .max = 1e4,
     .help = "With --interferogram, fringes of tilt-x across the disc, on top of the terms; 5 unless given, or 27 in a single frame"},
    {"seed", &option_integer, AT(seed), "1", .min = 0, .max = INT32_MAX,
     .help = "The same seed gives the same frames"},
    {"output", &option_text, AT(output), NULL, .max = 1023,
     .help = "Save one frame as a .npy file in nanometres, or an interferogram in counts, and send nothing; - is standard output"},
    {"set", &option_text, AT(set), NULL, .max = 1023,
     .help = "Make this folder, with the files of a test to practise on, and send nothing"},
    {"test", &option_keyword, AT(test), "three-flat", KEYWORDS_IN(practice_sets), .help = "With --set, which test"},
    {"angles", &option_text, AT(angles), USUAL_ANGLES, .max = 1023,
     .help = "For a three-flat set, the degrees of the turned measurements"},
    {"count", &option_integer, AT(count), "1", .min = 0, .max = INT32_MAX,
     .help = "Frames to send; 0 goes on until interrupted"},
    {"rate_hz", &option_number, AT(rate_hz), "0", .min = 0, .max = 1e6,
     .help = "Frames a second; 0 sends each as soon as the last is answered"},
};
/* clang-format on */

static const struct option_table flag_table = OPTION_TABLE(rows);

/* The position in the basis of a term given by number or by name, or -1. */
static int find_term(const struct basis_info *basis, char *word)
{
    double index;
    if (parse_number(word, &index)) {
        index -= basis->first_index;
        return index >= 0 && index < basis->max_terms && index == floor(index) ? (int)index : -1;
    }
    for (char *c = word; *c; c++)
        if (*c == '-' || *c == '_')
            *c = ' ';
    for (int i = 0; *word && i < basis->max_terms; i++) {
        char name[64];
        zernike_name(basis->term(i), name, sizeof name);
        if (names_equal(word, name))
            return i;
    }
    return -1;
}

static bool plant_terms(char *list, const struct fit_spec *spec, struct simulation *part,
                        struct error *err)
{
    const struct basis_info *basis = &bases[spec->plan.basis];
    if (*list && basis->family != FAMILY_CIRCULAR)
        return error_set(err, ERR_BAD_OPTION,
                         "--coefficients plants circle polynomials, which basis=%s does not have; "
                         "write the frame with --output and measure that",
                         basis->name);
    bool planted[ZERNIKE_MAX_TERMS] = {0};
    char *rest;
    for (char *value = strtok_r(list, ",", &rest); value; value = strtok_r(NULL, ",", &rest)) {
        char *name = strsep(&value, "=");
        name += strspn(name, " ");
        double amount;
        if (!value || !parse_number(value, &amount))
            return error_set(err, ERR_BAD_OPTION,
                             "give \"%.60s\" an amount in nanometres, as in power=25", name);
        int position = find_term(basis, name);
        if (position < 0)
            return error_set(
                err, ERR_BAD_OPTION,
                "basis %s has no term \"%.60s\"; use a number from %d to %d, or a name such as "
                "tilt-x, power, astigmatism-45 or secondary-coma-y",
                basis->name, name, basis->first_index, basis->first_index + basis->max_terms - 1);
        if (planted[position])
            return error_set(err, ERR_BAD_OPTION, "the term \"%.60s\" is given twice", name);
        planted[position] = true;
        struct term term = basis->term(position);
        part->terms[part->term_count] = term;
        part->coeffs_nm[part->term_count++] = amount / zernike_scale(term, spec->normalization);
    }
    return true;
}

/* The frame's size and circle come from the measurement options, and go on to the daemon. */
static bool design_part(struct settings *settings, struct simulate_flags *flags,
                        struct simulation *part, struct error *err)
{
    static const char *const of_files[] = {"dtype",        "byte_order", "layout", "unit",
                                           "default_unit", "wedge",      "origin", "invert"};
    for (size_t i = 0; i < COUNT_OF(of_files); i++)
        if (settings_get(settings, of_files[i]))
            return error_set(err, ERR_BAD_OPTION,
                             "%s does not apply: simulated frames are float32 nanometres or 8-bit "
                             "counts, top row first",
                             of_files[i]);
    struct measure_options options;
    if ((!settings_get(settings, "width") &&
         !settings_add(settings, "width", DEFAULT_WIDTH, err)) ||
        !measure_options_parse(settings, &options, err))
        return false;
    const struct input_options *input = &options.input;
    const struct aperture *given = &options.recipe.fit.plan.pupil.aperture;
    double aspect = options.recipe.fit.plan.pupil.pixel_aspect;
    int width = input->width;
    int height = input->height == OPTION_UNSET ? width : input->height;
    *part = (struct simulation){width, height, circle_inscribed(width, height, aspect),
                                .noise_nm = flags->noise_nm, .dropouts = flags->dropouts};
    if (given->kind == APERTURE_GIVEN)
        part->circle = (struct circle){given->cx, given->cy, given->radius, aspect};
    settings_remove(settings, "width");
    settings_remove(settings, "height");
    return plant_terms(flags->coefficients, &options.recipe.fit, part, err) &&
           (is_interferogram(input) || settings_add(settings, "unit", "nm", err)) &&
           (settings_get(settings, "aperture") ||
            settings_add(settings, "aperture", "inscribed", err));
}

static enum outcome produce(struct invocation *invocation, const struct simulate_flags *flags,
                            const struct simulation *part, const struct acquisition *acquisition,
                            uint8_t *file, size_t size)
{
    uint8_t *pixels = file + NPY_HEADER_SIZE;
    uint64_t random = flags->seed;
    enum outcome worst = OUTCOME_DONE;
    double due_ms = 0;
    for (long long i = 1; (i <= flags->count || flags->count == 0) && worst != OUTCOME_UNREACHABLE;
         i++) {
        bool is_new = i == 1 || part->noise_nm > 0 || part->dropouts > 0;
        if (acquisition->frames ? !simulate_fringes(part, acquisition, &random, pixels)
                                : is_new && !simulate_frame(part, &random, (float *)pixels))
            return complain_of_memory();
        if (*flags->output)
            return output_save(flags->output, (struct bytes){file, size}, NULL);
        if (flags->rate_hz > 0) {
            struct timespec due = timespec_at(due_ms);
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
            due_ms = fmax(due_ms, monotonic_ms() - 1) + 1e3 / fmax(flags->rate_hz, 1e-6);
        }
        char label[32] = "simulated flat";
        if (flags->count != 1)
            snprintf(label, sizeof label, "frame %lld", i);
        struct answer answer = measure_frame(invocation, (struct bytes){file, size});
        worst = max_int(worst, print_measured(invocation, label, answer, flags->count != 1));
        json_decref(answer.json);
    }
    return worst;
}

static enum outcome run(struct invocation *invocation)
{
    struct simulate_flags flags;
    struct simulation part;
    struct acquisition acquisition;
    struct error err;
    if (invocation->word_count > 0)
        return complain(OUTCOME_USAGE,
                        "simulate takes only flags; to save the frame, use --output %s",
                        invocation->words[0]);
    if (!options_parse(&flag_table, &invocation->own, &flags, &err) ||
        !design_part(&invocation->options, &flags, &part, &err) ||
        !acquisition_design(&invocation->options, flags.tilt_fringes, &acquisition, &err) ||
        (acquisition.frames && !acquisition_resolves(&acquisition, &part, &err)))
        return complain(OUTCOME_USAGE, "%s", err.message);
    static const char *const of_frames[] = {"coefficients", "output", "count", "rate_hz"};
    for (size_t i = 0; *flags.set && i < COUNT_OF(of_frames); i++)
        if (settings_get(&invocation->own, of_frames[i]))
            return complain(OUTCOME_USAGE, "--%s cannot go with --set", of_frames[i]);
    if (*flags.set && acquisition.frames)
        return complain(OUTCOME_USAGE, "--interferogram cannot go with --set");
    if (settings_get(&invocation->own, "angles") && (!*flags.set || flags.test > 0))
        return complain(OUTCOME_USAGE, "--angles goes with --set, for a three-flat test");
    if (*flags.set)
        return practice_write(&practice_sets[flags.test], flags.set, flags.angles, &part,
                              flags.seed);
    if (settings_get(&invocation->own, "test"))
        return complain(OUTCOME_USAGE, "--test goes with --set");
    if (*flags.output && flags.count != 1)
        return complain(OUTCOME_USAGE, "--output saves one frame, so it cannot go with --count");
    struct samples samples = {acquisition.frames ? SAMPLE_U8 : SAMPLE_F32, part.width,
                              .height = part.height};
    size_t size = NPY_HEADER_SIZE + samples_size(&samples) * max_int(acquisition.frames, 1);
    uint8_t *file = malloc(size);
    if (!file)
        return complain_of_memory();
    npy_write_stack_header(samples.type, acquisition.frames, part.width, part.height, file);
    enum outcome outcome = produce(invocation, &flags, &part, &acquisition, file, size);
    free(file);
    return outcome;
}

const struct verb verb_simulate = {
    "simulate",
    "[--width N] [--height N] [--FLAG VALUE]...",
    "Make maps or fringes with chosen terms, or a set of files to practise a test on",
    &flag_table,
    run,
    true};
