#include "daemon/base/preconditions.h"

#include <stdio.h>
#include <string.h>

struct preconditions preconditions_of(const struct settings *headers)
{
    return (struct preconditions){settings_get(headers, "If-Match"),
                                  settings_get(headers, "If-None-Match")};
}

char *etag_of(const char *checksum, char etag[ETAG_SIZE])
{
    snprintf(etag, ETAG_SIZE, "\"%s\"", checksum);
    return etag;
}

/* The header is * or a list of tags. A weak tag, W/"...", does not vouch for every byte. */
static bool lists(const char *header, const char *etag, bool weak_counts)
{
    for (const char *at = header; (at = strstr(at, etag)); at++)
        if (weak_counts || at == header || at[-1] != '/')
            return true;
    return strcmp(header, "*") == 0;
}

bool preconditions_client_has(struct preconditions given, const char *etag)
{
    return given.if_none_match && lists(given.if_none_match, etag, true);
}

bool preconditions_check(struct preconditions given, const char *name, const char *checksum,
                         struct error *err)
{
    if (!checksum)
        return !given.if_match ||
               error_set(err, ERR_PRECONDITION_FAILED,
                         "\"%.70s\" does not exist, and If-Match requires that it does", name);
    char etag[ETAG_SIZE];
    etag_of(checksum, etag);
    if (given.if_match && !lists(given.if_match, etag, false))
        return error_set(
            err, ERR_PRECONDITION_FAILED,
            "\"%.70s\" now has the ETag %s, which If-Match does not list; GET it again", name,
            etag);
    return !preconditions_client_has(given, etag) ||
           error_set(err, ERR_PRECONDITION_FAILED,
                     "\"%.70s\" exists with the ETag %s, which If-None-Match rules out", name,
                     etag);
}
