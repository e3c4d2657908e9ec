/* flatctl copy: one node's profiles and masks, put on others. */
#include "client/flatctl.h"

#include <stdlib.h>
#include <string.h>

/* Masks first, since a profile may name one. */
static const char *const collections[] = {"masks", "profiles"};

struct copy_flags {
    char to[4096];
    bool replace;
};

/* clang-format off */
static const struct option_def rows[] = {
    {"to", &option_text, offsetof(struct copy_flags, to), NULL, .max = 4095,
     .help = "The URLs of the nodes to copy to, with commas between"},
    {"replace", &option_boolean, offsetof(struct copy_flags, replace), "false",
     .help = "Replace what has the same name there, but differs"},
};
/* clang-format on */

static const struct option_table flag_table = OPTION_TABLE(rows);

struct node {
    const char *url;
    struct connection *connection;
};

/* The caller frees reply->body if this is done. */
static enum outcome ask(struct node node, const char *method, const char *path, struct bytes body,
                        struct reply *reply)
{
    struct error err;
    struct call call = {method, path, &(struct settings){0}, body};
    if (!node.connection->send(node.connection, &call, reply, &err))
        return complain(OUTCOME_UNREACHABLE, "%s", err.message);
    if (reply->status == 200)
        return OUTCOME_DONE;
    json_t *problem = json_loadb(reply->body, reply->size, 0, NULL);
    const char *detail = json_string_value(json_object_get(problem, "detail"));
    complain(OUTCOME_REFUSED, "%s %s on %s: %s", method, path, node.url,
             detail ? detail : "refused");
    json_decref(problem);
    free(reply->body);
    return OUTCOME_REFUSED;
}

/* Sets *sums to an object of each name's checksum. */
static enum outcome list(struct node node, const char *collection, json_t **sums)
{
    char path[32];
    snprintf(path, sizeof path, "/v1/%s", collection);
    struct reply reply;
    enum outcome outcome = ask(node, "GET", path, (struct bytes){0}, &reply);
    if (outcome != OUTCOME_DONE)
        return outcome;
    json_t *answer = json_loadb(reply.body, reply.size, 0, NULL),
           *items = json_object_get(answer, collection), *item;
    size_t i;
    *sums = json_object();
    json_array_foreach (items, i, item)
        json_object_set(*sums, json_string_value(json_object_get(item, "name")),
                        json_object_get(item, "sha256"));
    if (!json_is_array(items))
        outcome = complain(OUTCOME_UNREACHABLE, "%s answered, but not as flatd would", node.url);
    json_decref(answer);
    free(reply.body);
    return outcome;
}

static enum outcome copy_one(struct node from, struct node to, const char *path)
{
    struct reply content, stored;
    enum outcome outcome = ask(from, "GET", path, (struct bytes){0}, &content);
    if (outcome != OUTCOME_DONE)
        return outcome;
    outcome =
        ask(to, "PUT", path, (struct bytes){(const uint8_t *)content.body, content.size}, &stored);
    if (outcome == OUTCOME_DONE) {
        printf("%s: copied to %s\n", path, to.url);
        free(stored.body);
    }
    free(content.body);
    return outcome;
}

static enum outcome copy_collection(struct node from, struct node to, const char *collection,
                                    bool replace)
{
    json_t *here = NULL, *there = NULL, *sum;
    const char *name;
    enum outcome worst = list(from, collection, &here);
    if (worst == OUTCOME_DONE)
        worst = list(to, collection, &there);
    json_object_foreach (there ? here : NULL, name, sum) {
        char path[128];
        snprintf(path, sizeof path, "/v1/%s/%s", collection, name);
        json_t *existing = json_object_get(there, name);
        if (json_equal(existing, sum))
            printf("%s: already on %s\n", path, to.url);
        else if (existing && !replace)
            worst = max_int(worst, complain(OUTCOME_REFUSED,
                                            "%s differs on %s; --replace would overwrite it", path,
                                            to.url));
        else if (worst != OUTCOME_UNREACHABLE)
            worst = max_int(worst, copy_one(from, to, path));
    }
    json_decref(here);
    json_decref(there);
    return worst;
}

static enum outcome run(struct invocation *invocation)
{
    struct copy_flags flags;
    struct error err;
    if (!options_parse(&flag_table, &invocation->own, &flags, &err))
        return complain(OUTCOME_USAGE, "%s", err.message);
    if (!*flags.to || invocation->word_count > 0)
        return complain(OUTCOME_USAGE, "name the other nodes with --to URL,URL");
    struct node from = {invocation->url,
                        invocation->connection = connect_to(invocation, invocation->url, &err)};
    if (!from.connection)
        return complain(OUTCOME_UNREACHABLE, "%s", err.message);
    enum outcome worst = OUTCOME_DONE;
    char *rest;
    for (const char *url = strtok_r(flags.to, ", ", &rest); url;
         url = strtok_r(NULL, ", ", &rest)) {
        struct node to = {url, connect_to(invocation, url, &err)};
        enum outcome outcome =
            to.connection ? OUTCOME_DONE : complain(OUTCOME_UNREACHABLE, "%s", err.message);
        for (size_t i = 0;
             to.connection && i < COUNT_OF(collections) && outcome != OUTCOME_UNREACHABLE; i++)
            outcome = max_int(outcome, copy_collection(from, to, collections[i], flags.replace));
        if (to.connection)
            to.connection->close(to.connection);
        worst = max_int(worst, outcome);
    }
    return worst;
}

const struct verb verb_copy = {"copy",
                               "--to URL[,URL]... [--replace]",
                               "Copy this node's masks and profiles to other nodes",
                               &flag_table,
                               run,
                               false};
