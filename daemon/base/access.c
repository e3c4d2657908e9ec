#include "daemon/base/access.h"

#include "daemon/base/address.h"
#include "daemon/base/digest.h"
#include "proto/base/secret.h"

#include <ctype.h>
#include <gnutls/gnutls.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_GRANTS = 1024, SHORTEST_TOKEN = 16 };

/* Only digests are held. They are of one length, so comparing them takes a constant time. */
struct grants {
    int count;
    struct grant {
        uint8_t digest[DIGEST_SIZE];
        enum role role;
    } each[MOST_GRANTS];
};

struct rules {
    bool has_tokens;
    struct grants tokens, keys;
    char hosts[LIST_TEXT_MAX + 1], origins[LIST_TEXT_MAX + 1];
};

struct access {
    bool has_curve, allow_open;
    pthread_mutex_t lock;
    struct rules *rules;
};

static bool is_token(const char *text)
{
    size_t length = 0;
    while (isgraph((unsigned char)text[length]))
        length++;
    return length >= SHORTEST_TOKEN && !text[length];
}

static bool digest_of(const char *secret, uint8_t sum[DIGEST_SIZE], struct error *err)
{
    return digest((struct bytes){(const uint8_t *)secret, strlen(secret)}, sum, err);
}

/* Lines of a role, a secret, and perhaps a note. */
static bool read_grants(const char *path, bool (*is_secret)(const char *), const char *expected,
                        struct grants *grants, struct error *err)
{
    char *text = secret_read(path, err), *rest = text;
    bool ok = text != NULL;
    int number = 0;
    for (char *line; ok && (line = secret_next_line(&rest, &number));) {
        char *words;
        const char *role = strtok_r(line, " \t", &words), *secret = strtok_r(NULL, " \t", &words);
        bool writes = names_equal(role, "write");
        if (!(writes || names_equal(role, "read")) || !secret || !is_secret(secret))
            ok = error_set(err, ERR_BAD_OPTION, "%s:%d: expected read or write, then %s", path,
                           number, expected);
        else if (grants->count == MOST_GRANTS)
            ok = error_set(err, ERR_BAD_OPTION, "%s has more than %d entries", path, MOST_GRANTS);
        else if ((ok = digest_of(secret, grants->each[grants->count].digest, err)))
            grants->each[grants->count++].role = writes ? ROLE_WRITE : ROLE_READ;
    }
    secret_free(text);
    return ok;
}

/* NULL on failure. */
static struct rules *read_rules(const struct config *config, struct error *err)
{
    struct rules *rules = alloc_zeroed(sizeof *rules, err);
    if (rules &&
        (!*config->tokens_file ||
         read_grants(config->tokens_file, is_token, "a token of at least 16 characters",
                     &rules->tokens, err)) &&
        (!*config->curve_clients_file ||
         read_grants(config->curve_clients_file, secret_is_curve_key,
                     "a public key of 40 characters", &rules->keys, err))) {
        rules->has_tokens = *config->tokens_file;
        memcpy(rules->hosts, config->hosts, sizeof rules->hosts);
        memcpy(rules->origins, config->cors_origins, sizeof rules->origins);
        return rules;
    }
    free(rules);
    return NULL;
}

struct access *access_new(const struct config *config, struct error *err)
{
    struct access *access = alloc_zeroed(sizeof *access, err);
    if (!access)
        return NULL;
    *access = (struct access){*config->curve_key_file, config->allow_open,
                              PTHREAD_MUTEX_INITIALIZER, read_rules(config, err)};
    if (access->rules && access_check_listener(access, LISTENER_HTTP, config->http, err) &&
        access_check_listener(access, LISTENER_ZMQ, config->zmq, err) &&
        access_check_listener(access, LISTENER_PUBLISH, config->publish, err))
        return access;
    access_free(access);
    return NULL;
}

void access_free(struct access *access)
{
    if (access)
        free(access->rules);
    free(access);
}

bool access_reload(struct access *access, const struct config *config, struct error *err)
{
    if (access_has_tokens(access) && !*config->tokens_file)
        return error_set(err, ERR_BAD_OPTION, "turning tokens off needs a restart");
    struct rules *rules = read_rules(config, err);
    if (!rules)
        return false;
    pthread_mutex_lock(&access->lock);
    free(access->rules);
    access->rules = rules;
    pthread_mutex_unlock(&access->lock);
    return true;
}

bool access_has_tokens(struct access *access)
{
    pthread_mutex_lock(&access->lock);
    bool has_tokens = access->rules->has_tokens;
    pthread_mutex_unlock(&access->lock);
    return has_tokens;
}

bool access_check_listener(struct access *access, enum listener listener, const char *address,
                           struct error *err)
{
    static const char *const cures[] = {"tokens_file", "curve_key_file or tokens_file",
                                        "curve_key_file"};
    bool guarded = (listener != LISTENER_PUBLISH && access_has_tokens(access)) ||
                   (listener != LISTENER_HTTP && access->has_curve);
    return guarded || access->allow_open || listener_is_off(address) || address_is_local(address) ||
           error_set(err, ERR_BAD_OPTION,
                     "anyone who can reach %.200s could use it; set %s, or allow_open = true if "
                     "that is meant",
                     address, cures[listener]);
}

static enum role role_of(struct access *access, bool is_key, const char *secret)
{
    uint8_t sum[DIGEST_SIZE];
    if (!digest_of(secret, sum, &(struct error){0}))
        return ROLE_NONE;
    int role = ROLE_NONE;
    pthread_mutex_lock(&access->lock);
    const struct grants *grants = is_key ? &access->rules->keys : &access->rules->tokens;
    for (int i = 0; i < grants->count; i++)
        role = max_int(role, (gnutls_memcmp(sum, grants->each[i].digest, DIGEST_SIZE) == 0) *
                                 grants->each[i].role);
    pthread_mutex_unlock(&access->lock);
    return role;
}

enum role access_role_of_header(struct access *access, const char *authorization)
{
    static const char scheme[] = "Bearer ";
    if (!access_has_tokens(access))
        return ROLE_WRITE;
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return ROLE_NONE;
    const char *token = authorization + strlen(scheme);
    return role_of(access, false, token + strspn(token, " "));
}

enum role access_role_of_key(struct access *access, const char *key)
{
    return role_of(access, true, key);
}

bool access_check_role(enum role role, enum role needed, bool is_key, struct error *err)
{
    if (role >= needed)
        return true;
    if (role == ROLE_READ)
        return error_set(err, ERR_FORBIDDEN, "this token or key may only read");
    return error_set(err, ERR_UNAUTHORIZED,
                     is_key ? "this key is no longer listed"
                            : "send a valid token, as Authorization: Bearer TOKEN");
}

static bool lists(struct access *access, bool is_origin, const char *wanted)
{
    char list[LIST_TEXT_MAX + 1], *rest;
    pthread_mutex_lock(&access->lock);
    memcpy(list, is_origin ? access->rules->origins : access->rules->hosts, sizeof list);
    pthread_mutex_unlock(&access->lock);
    for (char *item = strtok_r(list, ", ", &rest); item; item = strtok_r(NULL, ", ", &rest)) {
        size_t length = strlen(item) - (item[strlen(item) - 1] == '/');
        if (strlen(wanted) == length && strncasecmp(item, wanted, length) == 0)
            return true;
    }
    return false;
}

bool access_lists_host(struct access *access, const char *name)
{
    return lists(access, false, name);
}

bool access_lists_origin(struct access *access, const char *origin)
{
    return lists(access, true, origin);
}
