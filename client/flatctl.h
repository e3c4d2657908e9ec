/* What flatctl's verbs share. */
#pragma once

#include "client/connection.h"
#include "proto/option.h"

/* A run exits with the highest that it met. */
enum outcome { OUTCOME_DONE, OUTCOME_REFUSED, OUTCOME_USAGE, OUTCOME_UNREACHABLE };

struct invocation {
    char url[1024];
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
};

extern const struct verb verb_measure, verb_simulate;

/* Prints the message, and returns the outcome. */
PRINTF_LIKE(2) enum outcome complain(enum outcome outcome, const char *format, ...);

/* Has the daemon measure a frame, and prints what it says: a table, or one line if `brief`. */
enum outcome measure_bytes(struct invocation *invocation, const char *label, struct bytes frame,
                           bool brief);
