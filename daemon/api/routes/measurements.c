/* The routes that fetch or keep one measurement, or give its options, coefficients or report. */
#include "daemon/api/exports.h"
#include "daemon/api/routes/handlers.h"
#include "proto/base/text.h"
#include "proto/measurement/csv.h"
#include "proto/measurement/report.h"

enum report_form { REPORT_FULL, REPORT_BRIEF, REPORT_CSV };
static const char *const report_forms[] = {"full", "brief", "csv"};

/* clang-format off */
static const struct option_def report_rows[] = {
    {"format", &option_keyword, offsetof(struct history_options, format), "full", KEYWORDS(report_forms),
     .help = "All of it; its line, with any limits that are not met and any warnings; or its row of the history's table"},
};
/* clang-format on */

const struct option_table report_option_table = OPTION_TABLE(report_rows);

static bool respond_with(struct request *request, struct error *err,
                         bool (*find)(struct archive *, const char *, struct entry *,
                                      struct error *))
{
    struct entry entry = {0};
    bool ok = find(&request->service->archive, request->name, &entry, err);
    if (ok)
        respond_json(request, archive_document(&request->service->archive, &entry));
    entry_clear(&entry);
    return ok;
}

bool get_measurement(struct request *request, struct error *err)
{
    return respond_with(request, err, archive_find);
}

bool post_keep(struct request *request, struct error *err)
{
    return respond_with(request, err, archive_keep);
}

bool get_given_options(struct request *request, struct error *err)
{
    struct entry entry = {0};
    bool ok = archive_find(&request->service->archive, request->name, &entry, err) &&
              respond_object(request, json_parse_own(entry.request));
    entry_clear(&entry);
    return ok;
}

bool get_coefficients(struct request *request, struct error *err)
{
    struct entry entry = {0};
    json_t *body = NULL;
    bool ok = archive_find_finished(&request->service->archive, request->name, &entry, err) &&
              archive_check_done(&entry, err) &&
              respond_with_terms(request, json_object_get(body = json_parse_own(entry.body), "fit"),
                                 entry.id, err);
    json_decref(body);
    entry_clear(&entry);
    return ok;
}

/* NULL when memory runs out. */
static char *report_of(json_t *result, enum report_form form)
{
    struct text text;
    if (!result || !text_open(&text))
        return NULL;
    if (form == REPORT_CSV) {
        csv_print_heading(text.out);
        csv_print_result(result, text.out);
    } else {
        const char *label = json_is_string(json_object_get(result, "part")) ? "part" : "id";
        (form == REPORT_BRIEF ? report_line : report_table)(report_text(result, label), result,
                                                            text.out);
    }
    return text_finish(&text);
}

bool get_report(struct request *request, struct error *err)
{
    struct archive *archive = &request->service->archive;
    enum report_form form = request->options.history.format;
    struct entry entry = {0};
    bool ok = archive_find_finished(archive, request->name, &entry, err) &&
              archive_check_done(&entry, err);
    if (ok) {
        char *document = archive_document(archive, &entry);
        json_t *result = document ? json_parse_own(document) : NULL;
        respond_text(request, 200, form == REPORT_CSV ? CSV_TYPE : "text/plain; charset=utf-8",
                     report_of(result, form));
        json_decref(result);
        free(document);
    }
    entry_clear(&entry);
    return ok;
}
