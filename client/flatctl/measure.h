/* What the verbs that send frames share. */
#pragma once

#include "client/flatctl/ask.h"

/* The caller owns the answer's JSON. */
struct answer measure_frame(const struct invocation *invocation, struct bytes frame);

/* Adds the options of the profile that the invocation names, if any. The caller owns the answer's
 * JSON. */
struct answer fetch_profile(const struct invocation *invocation, struct settings *profile);

/* As a table, or one line if `brief`; as JSON if the invocation asks. Gives the outcome. */
enum outcome print_measured(const struct invocation *invocation, const char *label,
                            struct answer answer, bool brief);

/* Measures a file that a list names, prints a line for it, and adds its id to `ids`. */
enum outcome measure_listed(const struct invocation *invocation, const struct settings *options,
                            const char *list_path, const char *file, json_t *ids);
