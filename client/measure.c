/* flatctl measure: files in, results out. */
#include "client/flatctl.h"
#include "client/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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
    if (!invocation->connection)
        invocation->connection = connect_to(invocation, invocation->url, &err);
    struct call call = {"POST", "/v1/measurements", &invocation->options, frame};
    struct reply reply;
    if (!invocation->connection ||
        !invocation->connection->send(invocation->connection, &call, &reply, &err))
        return complain(OUTCOME_UNREACHABLE, "%s", err.message);
    enum outcome outcome = print_reply(invocation, label, &reply, brief);
    free(reply.body);
    return outcome;
}

/* The caller frees it. NULL, with errno set, on failure. */
static uint8_t *read_all(FILE *file, size_t *size)
{
    struct stat status;
    size_t capacity =
        fstat(fileno(file), &status) == 0 && status.st_size > 0 ? (size_t)status.st_size + 1 : MIB;
    uint8_t *data = NULL;
    for (*size = 0; !feof(file); capacity *= 2) {
        uint8_t *grown = realloc(data, capacity);
        if (grown) {
            data = grown;
            *size += fread(data + *size, 1, capacity - *size, file);
        }
        if (!grown || ferror(file)) {
            free(data);
            return NULL;
        }
    }
    return data;
}

static enum outcome measure_file(struct invocation *invocation, const char *path)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    size_t size = 0;
    uint8_t *data = file ? read_all(file, &size) : NULL;
    enum outcome outcome =
        data ? measure_bytes(invocation, path, (struct bytes){data, size}, false)
             : complain(OUTCOME_REFUSED, "cannot read %s: %s", path, strerror(errno));
    if (file && file != stdin)
        fclose(file);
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
