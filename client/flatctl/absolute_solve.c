/* flatctl absolute solve: from a list of files to a stored calibration. */
#include "client/flatctl/list_text.h"
#include "client/flatctl/measure.h"
#include "client/flatctl/progress.h"
#include "client/flatctl/set_list.h"
#include "optics/absolute/solution.h"
#include "proto/measurement/report.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct task {
    struct invocation *invocation;
    struct node node;
    const char *list_path;
    struct set_list list;
    struct calibration_request request;
    char path[RESOURCE_NAME_MAX + 32]; /* of the calibration */
};

/* Gives the setup its id: that of its one frame, or of the average of its several. */
static enum outcome measure_setup(struct task *task, int setup)
{
    json_t *ids = json_array(), *average = NULL;
    enum outcome outcome = OUTCOME_DONE;
    for (int i = 0; outcome == OUTCOME_DONE && i < task->list.count; i++)
        if (task->list.files[i].setup == setup)
            outcome = measure_listed(task->invocation, &task->invocation->options, task->list_path,
                                     task->list.files[i].file, ids);
    if (outcome == OUTCOME_DONE && json_array_size(ids) > 1)
        outcome = post_json(task->node, task->request.options.name, "/v1/averages",
                            json_pack("{sO ss}", "ids", ids, "keep", "frame"), &average);
    if (average && !task->invocation->json)
        report_line("their average", average, stdout);
    const char *id =
        json_string_value(average ? json_object_get(average, "id") : json_array_get(ids, 0));
    snprintf(task->request.ids[setup], ID_SIZE, "%s", id ? id : "");
    json_decref(average);
    json_decref(ids);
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
        list_locate(task->list_path, task->list.files[i].file, path);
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
            task->node, task->request.options.name, "/v1/calibrations",
            json_merge(calibration_request_json(&task->request), json_pack("{sb}", "wait", false)),
            &answer);
    if (outcome == OUTCOME_DONE && task->request.options.wait)
        outcome = progress_await(task->node, task->path, "iteration", "iterations", &answer);
    if (outcome == OUTCOME_DONE)
        outcome = conclude(task, answer);
    json_decref(answer);
    return outcome;
}

/* Makes every check that it can before any frame is sent. */
static bool prepare(struct task *task, char *text, struct error *err)
{
    struct calibration_request *request = &task->request;
    struct settings *options = &task->invocation->options;
    if (!calibration_options_parse(&task->invocation->own, &request->options, err))
        return false;
    if (!set_list_parse(text, &task->list, err))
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
    struct error err;
    enum outcome outcome;
    char *text = list_load(invocation->words[0], &outcome);
    struct task task = {invocation, .list_path = invocation->words[0]};
    if (text)
        outcome =
            prepare(&task, text, &err) ? solve(&task) : complain(OUTCOME_USAGE, "%s", err.message);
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
