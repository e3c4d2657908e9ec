/* flatctl basis put, list, get and delete: users' own modes. */
#include "client/flatctl/ask.h"
#include "client/flatctl/files.h"

#include <stdlib.h>

#define BASES "/v1/bases"
enum { PATH_SIZE = 128, OUTPUT_MAX = 4095 };

static const struct option_def rows[] = {{"output", &option_text, 0, NULL, .max = OUTPUT_MAX,
                                          .help = "The file to write, or - for standard output"}};
static const struct option_table get_table = OPTION_TABLE(rows);

static enum outcome complain_of_usage(const struct verb *verb)
{
    return complain(OUTCOME_USAGE, "use flatctl %s %s", verb->name, verb->arguments);
}

/* Whether there are so many words, of which the first is a name. */
static bool find_path(const struct invocation *invocation, int words, char path[PATH_SIZE])
{
    if (invocation->word_count != words || !is_path_segment(invocation->words[0]))
        return false;
    snprintf(path, PATH_SIZE, BASES "/%s", invocation->words[0]);
    return true;
}

static void print_basis(const struct invocation *invocation, json_t *basis)
{
    const char *name, *checksum;
    if (invocation->json)
        print_answer(json_incref(basis));
    else if (json_unpack(basis, "{ss ss}", "name", &name, "sha256", &checksum) == 0)
        printf("%s  %s\n", checksum, name);
}

static enum outcome put(struct invocation *invocation)
{
    char path[PATH_SIZE];
    if (!find_path(invocation, 2, path))
        return complain_of_usage(invocation->verb);
    size_t size;
    uint8_t *file = file_load(invocation->words[1], &size);
    if (!file)
        return OUTCOME_REFUSED;
    json_t *stored;
    enum outcome outcome = ask_json(own_node(invocation), invocation->words[1],
                                    &(struct call){"PUT", path, NULL, {file, size}}, &stored);
    if (stored)
        print_basis(invocation, stored);
    json_decref(stored);
    free(file);
    return outcome;
}

static enum outcome list(struct invocation *invocation)
{
    if (invocation->word_count > 0)
        return complain_of_usage(invocation->verb);
    json_t *answer, *basis;
    size_t i;
    enum outcome outcome = ask_get(own_node(invocation), "the bases", BASES, &answer);
    json_array_foreach (json_object_get(answer, "bases"), i, basis)
        print_basis(invocation, basis);
    json_decref(answer);
    return outcome;
}

/* Saves the answer, if there is an `output`. */
static enum outcome call_named(struct invocation *invocation, const char *method,
                               const char *output)
{
    char path[PATH_SIZE];
    if (!find_path(invocation, 1, path) || (output && !*output))
        return complain_of_usage(invocation->verb);
    return ask_and_save(own_node(invocation), invocation->words[0],
                        &(struct call){method, path, .options = NULL}, output);
}

static enum outcome get(struct invocation *invocation)
{
    char output[OUTPUT_MAX + 1];
    return read_own_flags(invocation, output) ? call_named(invocation, "GET", output)
                                              : OUTCOME_USAGE;
}

static enum outcome drop(struct invocation *invocation)
{
    return call_named(invocation, "DELETE", NULL);
}

/* clang-format off */
const struct verb
    verb_basis_put = {"basis put", "NAME FILE", "Store a .npy of (modes, rows, columns), to fit with --basis", &no_flags, put, false},
    verb_basis_list = {"basis list", "[--json]", "List the stored bases, with their SHA-256", &no_flags, list, false},
    verb_basis_get = {"basis get", "NAME --output FILE", "Save a stored basis", &get_table, get, false},
    verb_basis_delete = {"basis delete", "NAME", "Delete a stored basis", &no_flags, drop, false};
/* clang-format on */
