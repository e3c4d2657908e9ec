/* Who may do what: bearer tokens, CURVE keys, and the hosts and origins that browsers may use. */
#pragma once

#include "daemon/base/config.h"

/* Each role may do all that those before it may. */
enum role { ROLE_NONE, ROLE_READ, ROLE_WRITE };

enum listener { LISTENER_HTTP, LISTENER_ZMQ, LISTENER_PUBLISH };

struct access;

/* Also refuses configured addresses that access_check_listener would. NULL on failure. */
struct access *access_new(const struct config *config, struct error *err);
void access_free(struct access *access);

/* On failure nothing changes. Tokens can be turned on this way, but not off. */
bool access_reload(struct access *access, const struct config *config, struct error *err);

/* Refuses an address beyond loopback that nothing guards, unless the operator has allowed it. */
bool access_check_listener(struct access *access, enum listener listener, const char *address,
                           struct error *err);

bool access_has_tokens(struct access *access);

/* From an Authorization header, which may be NULL. Without tokens, anyone may write. */
enum role access_role_of_header(struct access *access, const char *authorization);

/* From a public key in Z85. */
enum role access_role_of_key(struct access *access, const char *key);

/* Words the refusal of a caller whose token or key has less than the role that is needed. */
bool access_check_role(enum role role, enum role needed, bool is_key, struct error *err);

bool access_lists_host(struct access *access, const char *name);
bool access_lists_origin(struct access *access, const char *origin);
