/* What flatctl's verbs share. */
#pragma once

#include "client/lib/flatd.h"
#include "proto/base/secret.h"
#include "proto/formats/format.h"
#include "proto/options/option.h"

/* In rising order of severity. flatctl exits with the worst that it met. */
enum outcome {
    OUTCOME_DONE,
    OUTCOME_UNDECIDED,
    OUTCOME_OUT_OF_TOLERANCE,
    OUTCOME_REFUSED,
    OUTCOME_USAGE,
    OUTCOME_UNREACHABLE
};

struct invocation {
    char url[1024], token_file[1024], ca_file[1024], curve_key_file[1024];
    char token[1024], curve_server_key[CURVE_KEY_SIZE], curve_secret[CURVE_KEY_SIZE];
    bool json, help, version;
    double timeout_s, retry_s;

    const struct verb *verb;
    char **words; /* after the verb */
    int word_count;
    struct settings own;     /* the verb's flags */
    struct settings options; /* measurement options, for the daemon */
    struct flatd *client;
};

struct verb {
    const char *name, *arguments, *summary;
    const struct option_table *flags;
    enum outcome (*run)(struct invocation *invocation);
    bool measures; /* it takes measurement options */
};

extern const struct verb verb_measure, verb_watch, verb_list, verb_show, verb_export, verb_tail,
    verb_statistics, verb_status, verb_simulate, verb_absolute_plan, verb_absolute_solve,
    verb_combine, verb_rotation, verb_stitch, verb_homogeneity, verb_match, verb_basis_put,
    verb_basis_list, verb_basis_get, verb_basis_delete, verb_copy, verb_forward, verb_keygen,
    verb_complete;
extern const struct verb *const verbs[];
extern const size_t verb_count;
extern const struct option_table common_table, no_flags;

enum { VERB_START_SIZE = 64 };

/* NULL if the words name none. `start` is then the word in its place and a space, or is empty. */
const struct verb *find_verb(char *const *words, int count, char start[VERB_START_SIZE]);

/* Into the struct of the verb's table. False, having complained, if one is wrong. */
bool read_own_flags(const struct invocation *invocation, void *flags);

/* With the invocation's token and keys. NULL, having complained, when memory runs out. */
struct flatd *connect_to(const struct invocation *invocation, const char *url);

/* Prints the message, and returns the outcome. */
PRINTF_LIKE(2) enum outcome complain(enum outcome outcome, const char *format, ...);

#define complain_of_memory() complain(OUTCOME_REFUSED, "memory ran out")

/* As one line of JSON. Takes the reference. */
enum outcome print_answer(json_t *answer);
