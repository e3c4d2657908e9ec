#include "client/flatctl/ask.h"

#include "client/flatctl/output.h"

#include "proto/base/text.h"
#include "proto/measurement/verdict.h"
#include <stdlib.h>
#include <string.h>

struct node own_node(const struct invocation *invocation)
{
    return (struct node){invocation->url, invocation->client};
}

struct answer ask_for_reply(struct node node, const struct call *call, struct flatd_reply *reply)
{
    const char *options[2 * SETTINGS_MAX + 1] = {0}, **next = options;
    for (int i = 0; call->options && i < call->options->count; i++) {
        *next++ = call->options->items[i].name;
        *next++ = call->options->items[i].value;
    }
    enum flatd_outcome outcome = flatd_request(node.client, call->method, call->path, options,
                                               call->body.data, call->body.size, reply);
    if (outcome == FLATD_DONE)
        return (struct answer){OUTCOME_DONE, reply->status, NULL};
    return (struct answer){outcome == FLATD_REFUSED ? OUTCOME_REFUSED : OUTCOME_UNREACHABLE,
                           reply->status,
                           *reply->code ? json_incref(reply->parsed)
                                        : json_pack("{so}", "detail", json_text(reply->detail))};
}

struct answer ask_quietly(struct node node, const struct call *call, const char *wanted)
{
    struct flatd_reply reply;
    struct answer answer = ask_for_reply(node, call, &reply);
    if (answer.outcome == OUTCOME_DONE) {
        answer.json = json_loadb(reply.body, reply.size, 0, NULL);
        if (!json_is_object(answer.json) || (wanted && !json_object_get(answer.json, wanted))) {
            json_decref(answer.json);
            answer.outcome = OUTCOME_UNREACHABLE;
            answer.json =
                json_pack("{ss+}", "detail", node.url, " answered, but not as flatd would");
        }
    }
    flatd_reply_clear(&reply);
    return answer;
}

enum outcome tell(const char *label, struct answer answer)
{
    const char *detail = "memory ran out", *code = NULL;
    json_unpack(answer.json, "{s?s s?s}", "detail", &detail, "code", &code);
    return answer.outcome == OUTCOME_DONE ? OUTCOME_DONE
           : code ? complain(answer.outcome, "%s: %s (%s)", label, detail, code)
                  : complain(answer.outcome, "%s", detail);
}

enum outcome ask(struct node node, const char *label, const struct call *call,
                 struct flatd_reply *reply)
{
    struct answer answer = ask_for_reply(node, call, reply);
    tell(label, answer);
    json_decref(answer.json);
    return answer.outcome;
}

enum outcome ask_json(struct node node, const char *label, const struct call *call, json_t **json)
{
    struct answer answer = ask_quietly(node, call, NULL);
    *json = tell(label, answer) == OUTCOME_DONE ? json_incref(answer.json) : NULL;
    json_decref(answer.json);
    return answer.outcome;
}

enum outcome ask_get(struct node node, const char *label, const char *path, json_t **answer)
{
    return ask_json(node, label, &(struct call){"GET", path, .options = NULL}, answer);
}

enum outcome ask_and_save(struct node node, const char *label, const struct call *call,
                          const char *output)
{
    struct flatd_reply reply;
    enum outcome outcome = ask(node, label, call, &reply);
    if (outcome == OUTCOME_DONE && output)
        outcome =
            output_save(output, (struct bytes){(const uint8_t *)reply.body, reply.size}, NULL);
    flatd_reply_clear(&reply);
    return outcome;
}

bool is_path_segment(const char *text)
{
    size_t length = text_name_length(text);
    return length > strspn(text, ".") && length < 100 && !text[length];
}

enum outcome outcome_of_verdict(json_t *result)
{
    enum verdict_outcome verdict = verdict_outcome_of(json_object_get(result, "verdict"));
    return verdict == VERDICT_FAIL        ? OUTCOME_OUT_OF_TOLERANCE
           : verdict == VERDICT_UNDECIDED ? OUTCOME_UNDECIDED
                                          : OUTCOME_DONE;
}

enum outcome find_route(const struct invocation *invocation, const char *leaf, char *path,
                        size_t size)
{
    char *name = invocation->words[0], *flat = strchr(name, '/');
    json_t *latest = NULL;
    enum outcome outcome = OUTCOME_DONE;
    if (flat)
        *flat++ = '\0';
    if (!is_path_segment(name) || (flat && !is_path_segment(flat)))
        return complain(OUTCOME_USAGE,
                        "name a measurement by its id or as latest, or a flat as NAME/FLAT");
    if (!flat && strcmp(name, "latest") == 0)
        outcome = ask_get(own_node(invocation), name, "/v1/measurements/latest", &latest);
    const char *id = json_string_value(json_object_get(latest, "id"));
    if (flat)
        snprintf(path, size, "/v1/calibrations/%s/flats/%s/%s", name, flat, leaf);
    else
        snprintf(path, size, "/v1/measurements/%s/%s", id ? id : name, leaf);
    json_decref(latest);
    return outcome;
}

enum outcome post_json(struct node node, const char *label, const char *path, json_t *body,
                       json_t **answer)
{
    char *text = json_finish(body);
    *answer = NULL;
    enum outcome outcome =
        text ? ask_json(node, label, &(struct call){"POST", path, NULL, text_bytes(text)}, answer)
             : complain_of_memory();
    free(text);
    return outcome;
}
