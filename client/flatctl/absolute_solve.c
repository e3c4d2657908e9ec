/* flatctl absolute solve: from a list of files to a stored calibration. */
#include "client/flatctl/ask.h"
#include "client/flatctl/files.h"
#include "client/flatctl/progress.h"
#include "client/flatctl/report.h"
#include "client/flatctl/set_list.h"
#include "optics/absolute/solution.h"
#include "proto/base/encoding.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { POLL_US = 50000 };

struct task {
    struct invocation *invocation;
    struct node node;
    const char *list_path;
    struct set_list list;
    struct calibration_request request;
    char path[RESOURCE_NAME_MAX + 32]; /* of the calibration */
};

/* Files are named from the list's own folder. */
static void locate(const struct task *task, int index, char path[PATH_MAX])
{
    const char *file = task->list.files[index].file, *slash = strrchr(task->list_path, '/');
    int folder = slash && *file != '/' ? (int)(slash - task->list_path) + 1 : 0;
    snprintf(path, PATH_MAX, "%.*s%s", folder, task->list_path, file);
}

static enum outcome post_json(const struct task *task, const char *path, json_t *body,
                              json_t **answer)
{
    char *text = json_finish(body);
    *answer = NULL;
    enum outcome outcome =
        text ? ask_json(task->node, task->request.options.name,
                        &(struct call){"POST", path, NULL, text_bytes(text)}, answer)
             : complain_of_memory();
    free(text);
    return outcome;
}

static enum outcome measure_file(const struct task *task, int index, json_t *ids)
{
    char path[PATH_MAX];
    size_t size;
    locate(task, index, path);
    uint8_t *frame = file_load(path, &size);
    json_t *result = NULL;
    enum outcome outcome =
        frame ? ask_json(task->node, path,
                         &(struct call){
                             "POST", "/v1/measurements", &task->invocation->options, {frame, size}},
                         &result)
              : OUTCOME_REFUSED;
    if (outcome == OUTCOME_DONE && !task->invocation->json)
        report_line(task->list.files[index].file, result, stdout);
    json_array_append(ids, json_object_get(result, "id"));
    json_decref(result);
    free(frame);
    return outcome;
}

/* Gives the setup its id: that of its one frame, or of the average of its several. */
static enum outcome measure_setup(struct task *task, int setup)
{
    json_t *ids = json_array(), *average = NULL;
    enum outcome outcome = OUTCOME_DONE;
    for (int i = 0; outcome == OUTCOME_DONE && i < task->list.count; i++)
        if (task->list.files[i].setup == setup)
            outcome = measure_file(task, i, ids);
    if (outcome == OUTCOME_DONE && json_array_size(ids) > 1)
        outcome = post_json(task, "/v1/averages", json_pack("{sO ss}", "ids", ids, "keep", "frame"),
                            &average);
    if (average && !task->invocation->json)
        report_line("their average", average, stdout);
    const char *id =
        json_string_value(average ? json_object_get(average, "id") : json_array_get(ids, 0));
    snprintf(task->request.ids[setup], ID_SIZE, "%s", id ? id : "");
    json_decref(average);
    json_decref(ids);
    return outcome;
}

/* Polls, so that no solve is too long for the timeout. */
static enum outcome await(const struct task *task, json_t **answer)
{
    enum outcome outcome = OUTCOME_DONE;
    for (struct progress_bar bar = {.start_ms = monotonic_ms()};
         outcome == OUTCOME_DONE && json_unpack(*answer, "{s{si si}}", "progress", "iteration",
                                                &bar.done, "iterations", &bar.total) == 0;) {
        progress_show(&bar);
        usleep(POLL_US);
        progress_hide(&bar);
        json_decref(*answer);
        outcome = ask_get(task->node, task->path, task->path, answer);
    }
    return outcome;
}

static enum outcome conclude(const struct task *task, json_t *answer)
{
    const char *name = task->request.options.name, *verdict = NULL, *failure = NULL;
    json_unpack(answer, "{s{ss}}", "closure", "verdict", &verdict);
    json_unpack(answer, "{s{ss}}", "error", "detail", &failure);
    enum outcome outcome = OUTCOME_DONE;
    if (task->invocation->json)
        outcome = print_answer(json_incref(answer));
    else if (verdict)
        report_calibration(answer, stdout);
    else if (!failure)
        printf("%s: accepted; it will be at %s\n", name, task->path);
    if (failure || (verdict && strcmp(verdict, "fail") == 0))
        return complain(OUTCOME_REFUSED, "%s: %s", name,
                        failure ? failure : "the set does not close");
    return outcome;
}

static enum outcome check_name_is_free(const struct task *task)
{
    json_t *answer, *item;
    size_t i;
    enum outcome outcome = ask_get(task->node, task->node.url, "/v1/calibrations", &answer);
    json_array_foreach (json_object_get(answer, "calibrations"), i, item) {
        const char *name = json_string_value(json_object_get(item, "name"));
        if (name && strcmp(name, task->request.options.name) == 0)
            outcome =
                complain(OUTCOME_REFUSED,
                         "%s exists, and a calibration never changes; choose another --name", name);
    }
    json_decref(answer);
    return outcome;
}

static enum outcome solve(struct task *task)
{
    for (int i = 0; i < task->list.count; i++) {
        char path[PATH_MAX];
        locate(task, i, path);
        if (access(path, R_OK) != 0)
            return complain(OUTCOME_REFUSED, "cannot read %s: %m", path);
    }
    task->node = own_node(task->invocation);
    enum outcome outcome = check_name_is_free(task);
    for (int i = 0; outcome == OUTCOME_DONE && i < task->list.set.maps; i++)
        outcome = measure_setup(task, i);
    json_t *answer = NULL;
    if (outcome == OUTCOME_DONE)
        outcome = post_json(
            task, "/v1/calibrations",
            json_merge(calibration_request_json(&task->request), json_pack("{sb}", "wait", false)),
            &answer);
    if (outcome == OUTCOME_DONE && task->request.options.wait)
        outcome = await(task, &answer);
    if (outcome == OUTCOME_DONE)
        outcome = conclude(task, answer);
    json_decref(answer);
    return outcome;
}

/* Makes every check that it can before any frame is sent. */
static bool prepare(struct task *task, char *text, size_t size, struct error *err)
{
    struct calibration_request *request = &task->request;
    struct settings *options = &task->invocation->options;
    if (!calibration_options_parse(&task->invocation->own, &request->options, err))
        return false;
    if (!set_list_parse(text, size, &task->list, err))
        return error_prefix(err, "%s", task->list_path);
    request->flat_names = task->list.flat_names;
    request->set = task->list.set;
    request->set.order = request->options.order;
    snprintf(task->path, sizeof task->path, "/v1/calibrations/%s", request->options.name);
    solver_init();
    /* A profile may hold a reference or wait=false, and these frames must have neither. */
    return set_check(&request->set, err) &&
           (!settings_get(options, "key") ||
            error_set(err, ERR_BAD_OPTION, "one key cannot serve several frames")) &&
           settings_add(options, "reference", "", err) &&
           settings_put(options, "wait", "true", err) &&
           (settings_get(options, "keep") || settings_add(options, "keep", "frame", err));
}

static enum outcome run(struct invocation *invocation)
{
    if (invocation->word_count != 1)
        return complain(OUTCOME_USAGE,
                        "name one list of files; flatctl absolute plan writes one to fill in");
    size_t size;
    struct error err;
    uint8_t *file = file_load(invocation->words[0], &size);
    if (!file)
        return OUTCOME_REFUSED;
    char *text = encoding_decode(file, &size, &err);
    free(file);
    struct task task = {invocation, .list_path = invocation->words[0]};
    enum outcome outcome = text && prepare(&task, text, size, &err)
                               ? solve(&task)
                               : complain(OUTCOME_USAGE, "%s", err.message);
    free(text);
    return outcome;
}

const struct verb verb_absolute_solve = {
    "absolute solve",
    "LIST --name NAME [--OPTION VALUE]...",
    "Measure the files of a three-flat test, and calibrate its flats",
    &calibration_option_table,
    run,
    true};
