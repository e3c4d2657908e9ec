/* What a request for a measurement asks for, and whether a retry asks for the same. */
#pragma once

#include "daemon/maps/loader.h"

/*
 * Gives a new entry its id, its options and what they name. The options are the parent's, under the
 * profile's, under those given. `parent` is the measurement that it re-analyses, or NULL.
 */
bool asked_describe(struct loader *loader, const struct settings *given, const struct entry *parent,
                    struct entry *entry, struct measure_options *options, struct error *err);

/* Refuses a retry with another frame or other options, to which the first's numbers would be a
 * wrong answer. */
bool asked_check_same(const struct entry *first, const struct entry *again, struct error *err);

/*
 * Refuses a retry that wants more kept than the first has on disk. keep=auto left that choice open,
 * so a retry may still make it: *pin then says that the frame has yet to be kept.
 */
bool asked_check_kept(const struct entry *first, enum keep wanted, bool *pin, struct error *err);
