/* Named things that measurements use: profiles, masks and bases. */
#pragma once

#include "daemon/base/pool.h"
#include "daemon/base/preconditions.h"
#include "daemon/store/store.h"

enum { RESOURCES_PER_KIND = 10000 };

enum resource_kind { RESOURCE_PROFILE, RESOURCE_MASK, RESOURCE_BASIS, RESOURCE_KINDS };

struct resource_info {
    const char *one, *many, *content_type; /* the store knows it by the first */
};

extern const struct resource_info resource_kinds[RESOURCE_KINDS];

struct resource {
    enum resource_kind kind;
    const char *name;
    char checksum[CHECKSUM_SIZE]; /* SHA-256 of the content */
};

/* Sets resource->checksum. A put and a delete check their preconditions within their write. */
bool resources_put(struct store *store, struct resource *resource, struct bytes content,
                   struct preconditions preconditions, struct error *err);
bool resources_find(struct store *store, struct resource *resource, struct error *err);

bool resources_delete(struct store *store, struct resource *resource,
                      struct preconditions preconditions, struct error *err);

/*
 * Content that a name once had stays while a measurement needs it. `beside` is as for
 * pool_take_beside. NULL on failure.
 */
struct buffer *resources_read(struct store *store, const char *checksum, struct pool *pool,
                              size_t beside, struct error *err);

/* An array of {"name", "sha256"}, by name. NULL on failure. */
json_t *resources_list(struct store *store, enum resource_kind kind, struct error *err);

/* Deletes content that lost its last name before this time, and that no measurement needs. */
bool resources_collect(struct store *store, long long before_ms, struct error *err);
