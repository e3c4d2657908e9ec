/* Requests, as flatctl makes and reports them. */
#pragma once

#include "client/flatctl/flatctl.h"

struct call {
    const char *method, *path;
    const struct settings *options; /* or NULL */
    struct bytes body;
};

struct node {
    const char *url;
    struct flatd *client;
};

struct answer {
    enum outcome outcome;
    int status;
    json_t *json; /* the daemon's document, or a problem of flatctl's own making */
};

/* The invocation's own daemon. */
struct node own_node(const struct invocation *invocation);

/* Reports nothing. The caller clears the reply, and owns the JSON, which only a problem has. */
struct answer ask_for_reply(struct node node, const struct call *call, struct flatd_reply *reply);

/* Reports nothing. `wanted` is a member that any sound answer has. The caller owns the JSON. */
struct answer ask_quietly(struct node node, const struct call *call, const char *wanted);

/* Complains of an answer that is not done, after the label. Gives its outcome. */
enum outcome tell(const char *label, struct answer answer);

/*
 * These ask, and complain of a failure. The caller clears the reply, or owns the JSON, which is
 * NULL unless it is done.
 */
enum outcome ask(struct node node, const char *label, const struct call *call,
                 struct flatd_reply *reply);
enum outcome ask_json(struct node node, const char *label, const struct call *call,
                      json_t **answer);

/* ask_json for a GET with no options. */
enum outcome ask_get(struct node node, const char *label, const char *path, json_t **answer);

/* Writes the answer's body to the file `output`, unless that is NULL. Complains of any failure. */
enum outcome ask_and_save(struct node node, const char *label, const struct call *call,
                          const char *output);

/* For an id or a name from the command line, which must not be able to change a path. */
bool is_path_segment(const char *text);

/* Done, unless the result has a verdict that is not a pass. Accepts NULL. */
enum outcome outcome_of_verdict(json_t *result);

/* The route of something under a measurement or a flat, which the first word names as ID, latest or
 * NAME/FLAT. Complains of a failure. */
enum outcome find_route(const struct invocation *invocation, const char *leaf, char *path,
                        size_t size);

/* ask_json for a POST of an object, which it takes. */
enum outcome post_json(struct node node, const char *label, const char *path, json_t *body,
                       json_t **answer);
