#include "client/ask.h"

#include <stdlib.h>

struct node own_node(struct invocation *invocation)
{
    struct error err;
    if (!invocation->connection &&
        !(invocation->connection = connect_to(invocation, invocation->url, &err)))
        complain(OUTCOME_UNREACHABLE, "%s", err.message);
    return (struct node){invocation->url, invocation->connection};
}

enum outcome ask(struct node node, const char *label, const struct call *call, struct reply *reply)
{
    static const struct settings none;
    struct error err;
    struct call whole = *call;
    whole.options = call->options ? call->options : &none;
    if (!node.connection->send(node.connection, &whole, reply, &err))
        return complain(OUTCOME_UNREACHABLE, "%s", err.message);
    if (reply->status == 200 || reply->status == 202)
        return OUTCOME_DONE;
    json_t *problem = json_loadb(reply->body, reply->size, 0, NULL);
    const char *detail = "refused", *code = "no code";
    json_unpack(problem, "{ss ss}", "detail", &detail, "code", &code);
    complain(OUTCOME_REFUSED, "%s: %s (%s)", label, detail, code);
    json_decref(problem);
    free(reply->body);
    return OUTCOME_REFUSED;
}

enum outcome ask_json(struct node node, const char *label, const struct call *call, json_t **answer)
{
    struct reply reply;
    *answer = NULL;
    enum outcome outcome = ask(node, label, call, &reply);
    if (outcome != OUTCOME_DONE)
        return outcome;
    *answer = json_loadb(reply.body, reply.size, 0, NULL);
    free(reply.body);
    return json_is_object(*answer)
               ? OUTCOME_DONE
               : complain(OUTCOME_UNREACHABLE, "%s answered, but not as flatd would", node.url);
}
