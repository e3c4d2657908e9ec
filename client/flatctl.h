/* What flatctl's verbs share. */
#pragma once

#include "client/connection.h"
#include "proto/option.h"
#include "proto/secret.h"

/* A run exits with the highest that it met. */
enum outcome { OUTCOME_DONE, OUTCOME_REFUSED, OUTCOME_USAGE, OUTCOME_UNREACHABLE };

struct invocation {
    char url[1024], token_file[1024], ca_file[1024], curve_key_file[1024];
    char token[1024], curve_server_key[CURVE_KEY_SIZE], curve_secret[CURVE_KEY_SIZE];
    bool json, help, version;
    double timeout_s;

    char **words; /* after the verb */
    int word_count;
    struct settings own;     /* the verb's flags */
    struct settings options; /* measurement options, for the daemon */
    struct connection *connection;
};

struct verb {
    const char *name, *arguments, *summary;
    const struct option_table *flags;
    enum outcome (*run)(struct invocation *invocation);
    bool measures; /* it takes measurement options */
};

extern const struct verb verb_measure, verb_simulate, verb_absolute_plan, verb_absolute_solve,
    verb_copy, verb_keygen;
extern const struct option_table no_flags;

/* With the invocation's token and keys. NULL on failure. */
struct connection *connect_to(const struct invocation *invocation, const char *url,
                              struct error *err);

/* Prints the message, and returns the outcome. */
PRINTF_LIKE(2) enum outcome complain(enum outcome outcome, const char *format, ...);

/* As one line of JSON. Takes the reference. */
enum outcome print_answer(json_t *answer);

/* Has the daemon measure a frame, and prints what it says: a table, or one line if `brief`. */
enum outcome measure_bytes(struct invocation *invocation, const char *label, struct bytes frame,
                           bool brief);
