#include "daemon/http/browser.h"

#include <arpa/inet.h>
#include <string.h>
#include <unistd.h>

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/*
 * A hostile page can point a name of its own at this host, and would then count as the same origin.
 * It cannot do that with a numeric address or with this host's own names.
 */
static bool host_is_ours(struct access *access, const char *host)
{
    char name[256], own[256] = "";
    struct in6_addr address;
    bool bracketed = *host == '[';
    snprintf(name, sizeof name, "%.*s", (int)strcspn(host + bracketed, bracketed ? "]" : ":"),
             host + bracketed);
    gethostname(own, sizeof own - 1);
    return inet_pton(bracketed ? AF_INET6 : AF_INET, name, &address) == 1 ||
           strcasecmp(name, "localhost") == 0 || strcasecmp(name, own) == 0 ||
           access_lists_host(access, name);
}

static bool is_same_origin(const char *origin, const char *host)
{
    const char *authority = strstr(origin, "://");
    return host && authority && strcasecmp(authority + 3, host) == 0;
}

/* An image or a script tag sends no Origin, but browsers still say where it was. */
static bool embedded_elsewhere(struct MHD_Connection *connection)
{
    const char *site = header(connection, "Sec-Fetch-Site"),
               *target = header(connection, "Sec-Fetch-Dest");
    return site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0 &&
           !(target && strcmp(target, "document") == 0);
}

bool browser_check(struct request *request, struct MHD_Connection *connection, const char *host,
                   struct error *err)
{
    struct access *access = request->gateway->access;
    const char *origin = header(connection, "Origin");
    if (host && !access_has_tokens(access) && !host_is_ours(access, host))
        return error_set(
            err, ERR_FORBIDDEN,
            "this daemon is not known as \"%.100s\"; use its address, or add the name to hosts",
            host);
    if (!origin)
        return !embedded_elsewhere(connection) ||
               error_set(
                   err, ERR_FORBIDDEN,
                   "a page on another site may not embed this; fetch it from one of cors_origins");
    if (is_same_origin(origin, host))
        return true;
    if (!access_lists_origin(access, origin))
        return error_set(
            err, ERR_FORBIDDEN,
            "pages from \"%.100s\" may not use this daemon; add the origin to cors_origins",
            origin);
    respond_header(request, "Access-Control-Allow-Origin", origin);
    respond_header(request, "Access-Control-Expose-Headers",
                   "ETag, Flatd-Levels, Flatd-Next, Flatd-Small-Map, Location, Retry-After");
    respond_header(request, "Vary", "Origin");
    return true;
}

bool browser_answer_preflight(struct request *request, struct MHD_Connection *connection)
{
    if (strcmp(request->method, "OPTIONS") != 0 || !header(connection, "Origin"))
        return false;
    respond_header(request, "Access-Control-Allow-Methods", "GET, POST, PUT, DELETE");
    respond_header(request, "Access-Control-Allow-Headers",
                   "Authorization, Content-Type, Idempotency-Key, If-Match, If-None-Match, "
                   "Last-Event-ID");
    respond_header(request, "Access-Control-Max-Age", "600");
    respond_empty(request, 204);
    return true;
}
