/* flatctl status: whether the daemon can measure, and how busy it is. */
#include "client/flatctl/ask.h"
#include "proto/measurement/report.h"

static enum outcome run(struct invocation *invocation)
{
    if (invocation->word_count > 0)
        return complain(OUTCOME_USAGE, "status takes no argument; name another daemon with --url");
    /* A daemon that is not ready is the answer here, and no reason to try again. */
    invocation->retry_s = 0;
    struct node node = {invocation->url, connect_to(invocation, invocation->url)};
    if (!node.client)
        return OUTCOME_REFUSED;
    json_t *info;
    struct answer ready = {.outcome = ask_get(node, node.url, "/v1/info", &info)};
    if (info) {
        ready = ask_quietly(node, &(struct call){"GET", "/readyz", .options = NULL}, NULL);
        if (invocation->json)
            print_answer(json_incref(info));
        else
            report_status(info, stdout);
        ready.outcome = ready.status == 503 ? OUTCOME_REFUSED : ready.outcome;
        tell("it cannot measure", ready);
    }
    json_decref(ready.json);
    json_decref(info);
    flatd_close(node.client);
    return ready.outcome;
}

const struct verb verb_status = {"status",  "",  "Say whether the daemon is ready, and how busy",
                                 &no_flags, run, false};
