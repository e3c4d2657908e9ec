/* flatctl measure: files in, results out. */
#include "client/ask.h"
#include "client/files.h"
#include "client/report.h"

#include <stdlib.h>

static enum outcome print_reply(const struct invocation *invocation, const char *label,
                                const struct reply *reply, bool brief)
{
    json_t *answer = json_loadb(reply->body, reply->size, 0, NULL);
    const char *detail = json_string_value(json_object_get(answer, "detail"));
    const char *id = json_string_value(json_object_get(answer, "id"));
    enum outcome outcome = OUTCOME_DONE;
    bool accepted = reply->status == 202;
    if (reply->status == 200 ? !json_object_get(answer, "surface") : accepted ? !id : !detail) {
        outcome =
            complain(OUTCOME_UNREACHABLE, "%s answered with status %d, but not as flatd would",
                     invocation->url, reply->status);
    } else {
        if (invocation->json)
            fputs(reply->body, stdout);
        if (reply->status != 200 && !accepted)
            outcome = complain(OUTCOME_REFUSED, "%s: %s (%s)", label, detail,
                               json_string_value(json_object_get(answer, "code")));
        else if (!invocation->json && accepted)
            printf("%s: accepted as %s\n", label, id);
        else if (!invocation->json)
            (brief ? report_line : report_table)(label, answer, stdout);
    }
    json_decref(answer);
    fflush(stdout);
    return outcome;
}

enum outcome measure_bytes(struct invocation *invocation, const char *label, struct bytes frame,
                           bool brief)
{
    struct error err;
    struct connection *connection = own_node(invocation).connection;
    if (!connection)
        return OUTCOME_UNREACHABLE;
    struct call call = {"POST", "/v1/measurements", &invocation->options, frame};
    struct reply reply;
    if (!connection->send(connection, &call, &reply, &err))
        return complain(OUTCOME_UNREACHABLE, "%s", err.message);
    enum outcome outcome = print_reply(invocation, label, &reply, brief);
    free(reply.body);
    return outcome;
}

static enum outcome measure_file(struct invocation *invocation, const char *path)
{
    size_t size = 0;
    uint8_t *data = file_load(path, &size);
    enum outcome outcome =
        data ? measure_bytes(invocation, path, (struct bytes){data, size}, false) : OUTCOME_REFUSED;
    free(data);
    return outcome;
}

static enum outcome run(struct invocation *invocation)
{
    if (invocation->word_count == 0)
        return complain(OUTCOME_USAGE, "name a file to measure, or - for standard input");
    enum outcome worst = OUTCOME_DONE;
    for (int i = 0; i < invocation->word_count && worst != OUTCOME_UNREACHABLE; i++) {
        if (i > 0 && !invocation->json)
            putchar('\n');
        worst = max_int(worst, measure_file(invocation, invocation->words[i]));
    }
    return worst;
}

const struct verb verb_measure = {"measure",
                                  "FILE... [--OPTION VALUE]...",
                                  "Measure phase maps, and print their terms, PV and RMS",
                                  &no_flags,
                                  run,
                                  true};
