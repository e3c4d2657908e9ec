#include "client/flatctl/practice.h"

#include "client/flatctl/output.h"
#include "client/flatctl/set_list.h"
#include "optics/base/random.h"
#include "proto/base/text.h"
#include "proto/formats/npy.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

/* About 5 nm RMS of figure to the first order, and 0.5 nm of finer structure to the second. */
enum { FIGURE_ORDER = 10, FINEST_ORDER = 24 };
#define ALIGNMENT_NM 50

/* The three of the set, and a part to measure against the first. */
enum { PART = 3, FLATS };

struct practice {
    const char *folder;
    struct simulation simulation;
    coeffs flats[FLATS];
    uint64_t random;
    uint8_t *file;
    size_t size;
};

static enum outcome save(const struct practice *practice, const char *name, struct bytes content)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", practice->folder, name);
    return output_save(path, content, NULL);
}

static enum outcome save_frame(struct practice *practice, const struct simulation *simulation,
                               const char *name)
{
    return simulate_frame(simulation, &practice->random,
                          (float *)(practice->file + NPY_HEADER_SIZE))
               ? save(practice, name, (struct bytes){practice->file, practice->size})
               : complain_of_memory();
}

static enum outcome save_measurement(struct practice *practice, struct setup setup,
                                     const char *name)
{
    double *terms = practice->simulation.coeffs_nm;
    coeffs reference;
    memcpy(reference, practice->flats[setup.reference], sizeof reference);
    coeffs_mirror(reference, FINEST_ORDER);
    coeffs_turn(practice->flats[setup.test], FINEST_ORDER, setup.pose.angle_deg, terms);
    for (int i = 0; i < practice->simulation.term_count; i++)
        terms[i] +=
            i < FIRST_FIGURE_TERM ? ALIGNMENT_NM * random_normal(&practice->random) : reference[i];
    return save_frame(practice, &practice->simulation, name);
}

static enum outcome save_truth(struct practice *practice, int flat, const char *flat_name)
{
    struct simulation truth = practice->simulation;
    char name[64];
    truth.noise_nm = truth.dropouts = 0;
    memcpy(truth.coeffs_nm, practice->flats[flat], sizeof(coeffs));
    snprintf(name, sizeof name, "true-%s.npy", flat_name);
    printf("%s/%s: RMS %.3f nm\n", practice->folder, name,
           sqrt(coeffs_power(truth.coeffs_nm, FINEST_ORDER)));
    return save_frame(practice, &truth, name);
}

static enum outcome save_list(const struct practice *practice, const struct set *set,
                              const struct flat_names *flat_names)
{
    struct text text;
    if (!text_open(&text))
        return complain_of_memory();
    set_list_print(set, flat_names, ".npy", text.out);
    char *list = text_finish(&text);
    enum outcome outcome =
        list ? save(practice, "set.txt", text_bytes(list)) : complain_of_memory();
    free(list);
    return outcome;
}

static enum outcome save_all(struct practice *practice, const struct set *set,
                             const struct flat_names *flat_names)
{
    enum outcome outcome = OUTCOME_DONE;
    for (int i = 0; outcome == OUTCOME_DONE && i < set->maps; i++) {
        char name[32];
        snprintf(name, sizeof name, "m%d.npy", i + 1);
        outcome = save_measurement(practice, set->setups[i], name);
    }
    if (outcome == OUTCOME_DONE)
        outcome =
            save_measurement(practice, (struct setup){.reference = 0, .test = PART}, "part.npy");
    for (int flat = 0; outcome == OUTCOME_DONE && flat < FLATS; flat++)
        outcome = save_truth(practice, flat, flat == PART ? "part" : flat_names->names[flat]);
    if (outcome == OUTCOME_DONE) /* last, so that a set with a list is whole */
        outcome = save_list(practice, set, flat_names);
    if (outcome == OUTCOME_DONE)
        printf("\nNext:\n  flatctl absolute solve %s/set.txt --name practice --method pixel --unit "
               "nm\n"
               "  flatctl measure %s/part.npy --reference practice/A --unit nm\n",
               practice->folder, practice->folder);
    return outcome;
}

enum outcome practice_write(const char *folder, const char *angles, const struct simulation *blank,
                            uint64_t seed)
{
    struct set set = {0};
    struct flat_names flat_names;
    struct error err;
    if (!standard_set_parse(angles, &set, &flat_names, &err))
        return complain(OUTCOME_USAGE, "%s", err.message);
    if (mkdir(folder, 0777) != 0)
        return complain(OUTCOME_REFUSED, "cannot make the new folder %s: %m", folder);

    struct practice practice = {folder, *blank, .random = seed};
    practice.simulation.term_count = terms_to_order(FINEST_ORDER);
    for (int i = 0; i < practice.simulation.term_count; i++) {
        int n = (practice.simulation.terms[i] = bases[BASIS_ANSI].term(i)).n;
        for (int flat = 0; flat < FLATS && n >= FIRST_FIGURE_ORDER; flat++)
            practice.flats[flat][i] =
                random_normal(&practice.random) * (n <= FIGURE_ORDER ? 6 / pow(n, 1.5) : 0.03);
    }
    practice.size = NPY_HEADER_SIZE + sizeof(float) * blank->width * blank->height;
    if (!(practice.file = malloc(practice.size)))
        return complain_of_memory();
    npy_write_header(SAMPLE_F32, blank->width, blank->height, practice.file);
    enum outcome outcome = save_all(&practice, &set, &flat_names);
    free(practice.file);
    return outcome;
}
