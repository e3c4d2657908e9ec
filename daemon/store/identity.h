/* What tells a client that its seqs are of another store: one that was restored, or begun afresh.
 */
#pragma once

#include "proto/measurement/result.h"

struct store;

struct identity {
    char id[ID_SIZE];
    long long began_after; /* the seqs up to this one were given under an earlier id */
};

/* A database that is new, or a copy, gets a new identity. */
bool identity_load(struct store *store, struct identity *identity, struct error *err);

json_t *identity_json(const struct identity *identity);
