/* Conditional requests, as in section 13 of RFC 9110: If-Match and If-None-Match. */
#pragma once

#include "proto/measurement/result.h"

enum { ETAG_SIZE = CHECKSUM_SIZE + 2 };

/* Each header's value, borrowed, or NULL. */
struct preconditions {
    const char *if_match, *if_none_match;
};

struct preconditions preconditions_of(const struct settings *headers);

/* The entity tag of stored content: its checksum, in quotes. Returns `etag`. */
char *etag_of(const char *checksum, char etag[ETAG_SIZE]);

/* Whether If-None-Match says that the client has this version already. */
bool preconditions_client_has(struct preconditions given, const char *etag);

/*
 * Whether `name` may be changed. `checksum` is of what it holds now, or NULL for nothing. Nobody
 * else must be able to change it between this check and the write.
 */
bool preconditions_check(struct preconditions given, const char *name, const char *checksum,
                         struct error *err);
