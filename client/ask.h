/* A request whose refusal is simply reported. */
#pragma once

#include "client/flatctl.h"

struct node {
    const char *url;
    struct connection *connection;
};

/* The invocation's own daemon. It has no connection if that failed, which has been reported. */
struct node own_node(struct invocation *invocation);

/* `label` begins a complaint. The caller frees reply->body if this is done. */
enum outcome ask(struct node node, const char *label, const struct call *call, struct reply *reply);

/* The same, with a JSON object as the answer. */
enum outcome ask_json(struct node node, const char *label, const struct call *call,
                      json_t **answer);
