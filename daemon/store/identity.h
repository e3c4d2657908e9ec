/*
 * A store's id, by which a client can tell that the seqs it holds are from another store: one that
 * has since been restored, or begun afresh.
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
