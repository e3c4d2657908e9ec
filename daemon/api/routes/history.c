/* The routes for following measurements: the history, deletions, the latest, and the event stream.
 */
#include "daemon/api/routes/handlers.h"
#include "proto/base/text.h"
#include "proto/measurement/csv_table.h"

#include <stdlib.h>
#include <string.h>

#define AT(field) offsetof(struct history_options, field)

/* Each table is a run of these rows. */
/* clang-format off */
static const struct option_def rows[] = {
    {"every_s", &option_number, AT(every_s), NULL, .min = 0.25, .max = 3600,
     .help = "Skip results: give the latest at once, and then any newer one at most so often"},
    HISTORY_FILTERS(struct history_options),
    {"limit", &option_integer, AT(query.limit), "100", .min = 1, .max = 10000,
     .help = "The most on a page"},
    {"format", &option_keyword, AT(format), "json", KEYWORDS(table_formats),
     .help = "Whole results, or a table of their main figures"},
    CSV_COLUMNS_OPTION(AT(columns)),
};

static const struct option_def deletions_rows[] = {
    {"after", &option_number, AT(query.after), "0", .min = 0, .max = LARGEST_SEQ,
     .help = "Only the deletions after the one with this number"},
};
/* clang-format on */

const struct option_table history_option_table = {rows + 1, COUNT_OF(rows) - 1};
const struct option_table source_option_table = {rows + 1, 1}, events_option_table = {rows, 3};
const struct option_table deletions_option_table = OPTION_TABLE(deletions_rows);

/* A page of large results ends early, so that a few readers cannot take much memory. */
#define LARGEST_PAGE (16 * MIB)
#define LARGEST_UNCOUNTED_PAGE (MIB / 32)

struct page {
    struct service *service;
    const struct history_options *options;
    struct text text;
    struct csv_table table; /* its rows, until they are all known */
    int count;
    long long last_seq;
    bool more;
};

static bool add_to_page(const struct entry *entry, void *context, struct error *err)
{
    struct page *page = context;
    page->more = page->count == page->options->query.limit ||
                 page->text.size + csv_table_size(&page->table) > LARGEST_PAGE;
    if (page->more)
        return true;
    char *document = archive_document(&page->service->archive, entry);
    json_t *result =
        document && page->options->format == TABLE_CSV ? json_parse_own(document) : NULL;
    bool ok =
        page->options->format == TABLE_CSV
            ? result && csv_table_add(&page->table, result)
            : document && fprintf(page->text.out, "%s%s", page->count ? "," : "", document) > 0;
    json_decref(result);
    free(document);
    page->count++;
    page->last_seq = entry->seq;
    return ok || error_no_memory(err);
}

/* A client that asks and does not read must not be able to pile up large pages. */
static bool respond_with_page(struct request *request, const char *content_type, struct text *page,
                              struct error *err)
{
    char *text = text_finish(page);
    if (!text || page->size <= LARGEST_UNCOUNTED_PAGE || request->response.lacks_header) {
        respond_text(request, 200, content_type, text);
        return true;
    }
    struct buffer *buffer = pool_adopt(request->service->pages, text, page->size, free, text, err);
    if (!buffer) {
        free(text);
        return error_set(err, ERR_BUSY,
                         "too many large pages are waiting to be read; try again shortly");
    }
    respond_buffer(request, content_type, buffer);
    return true;
}

static void respond_identity(struct request *request)
{
    const struct identity *identity = &request->service->archive.store->identity;
    char seq[NUMBER_TEXT_SIZE];
    snprintf(seq, sizeof seq, "%lld", identity->began_after);
    respond_header(request, "Flatd-Store", identity->id);
    respond_header(request, "Flatd-Store-Began-After", seq);
}

/* Refuses a seq beyond the last, or a poller would miss results until the store caught up. */
static bool check_seq_was_given(struct service *service, double after, struct error *err)
{
    long long last = result_cache_stats(service->archive.results).last_seq;
    /* A result is committed a moment before it reaches the result cache. */
    if (after > (double)last && !entries_last_seq(service->archive.store, &last, err))
        return false;
    return !(after > (double)last) ||
           error_set(err, ERR_STORE_REPLACED,
                     "the last seq is %lld, so %.0f is of a store that has since been restored or "
                     "replaced, or of another node; go on with after=%lld",
                     last, after, service->archive.store->identity.began_after);
}

bool get_history(struct request *request, struct error *err)
{
    struct page page = {.service = request->service, .options = &request->options.history};
    bool csv = page.options->format == TABLE_CSV;
    const struct identity *identity = &request->service->archive.store->identity;
    respond_identity(request);
    if (!check_seq_was_given(request->service, floor(page.options->query.after), err))
        return false;
    if (page.options->columns && !csv)
        return error_set(err, ERR_BAD_OPTION, "columns needs format=csv");
    page.table.extras = page.options->columns;
    if (!text_open(&page.text))
        return error_no_memory(err);
    if (!csv)
        fputs("{\"measurements\":[", page.text.out);
    struct history_query one_more = page.options->query;
    one_more.limit++;
    bool ok = history_page(request->service->archive.store, &one_more, add_to_page, &page, err) &&
              (!csv || csv_table_print(&page.table, page.text.out) || error_no_memory(err));
    csv_table_clear(&page.table);
    if (!ok) {
        free(text_finish(&page.text));
        return false;
    }
    char next[NUMBER_TEXT_SIZE] = "null";
    if (page.more) {
        snprintf(next, sizeof next, "%lld", page.last_seq);
        respond_header(request, "Flatd-Next", next);
    }
    if (!csv)
        fprintf(page.text.out, "],\"next\":%s,\"store\":{\"id\":\"%s\",\"began_after\":%lld}}\n",
                next, identity->id, identity->began_after);
    return respond_with_page(request, csv ? CSV_TYPE : JSON_TYPE, &page.text, err);
}

bool list_deletions(struct request *request, struct error *err)
{
    struct store *store = request->service->archive.store;
    char *list = NULL;
    bool ok = entries_list_deletions(store, (long long)request->options.history.query.after, &list,
                                     err) &&
              respond_object(request, json_pack("{so so}", "deletions", json_parse_own(list),
                                                "store", identity_json(&store->identity)));
    free(list);
    return ok;
}

bool get_latest(struct request *request, struct error *err)
{
    struct service *service = request->service;
    struct entry entry = {0};
    bool ok = archive_latest(&service->archive, request->options.history.query.labels[LABEL_SOURCE],
                             &entry, err);
    if (ok) {
        char tag[ID_SIZE + 16];
        snprintf(tag, sizeof tag, "\"%s-%s\"", entry.id,
                 archive_frame_state(&service->archive, &entry));
        respond_header(request, "ETag", tag);
        respond_json(request, archive_document(&service->archive, &entry));
    }
    entry_clear(&entry);
    return ok;
}

bool get_events(struct request *request, struct error *err)
{
    if (!request->over_http)
        return error_set(err, ERR_BAD_REQUEST,
                         "the event stream is for HTTP; over ZeroMQ, subscribe to the PUB socket");
    /* A browser that reconnects repeats its first URL, so the header wins. */
    struct history_options *options = &request->options.history;
    if (!isnan(options->every_s) && !isnan(options->query.after))
        return error_set(err, ERR_BAD_OPTION, "every_s skips results, so it cannot go with after");
    const char *last = settings_get(&request->headers, "Last-Event-ID");
    if (last && *last &&
        !option_set(options_find(&events_option_table, "after"), last, options, err))
        return error_set(err, ERR_BAD_REQUEST, "Last-Event-ID must be a seq, not \"%.40s\"", last);
    double after = options->query.after;
    struct stream *stream =
        stream_open(request->service->events, isnan(after) ? -1 : (long long)after,
                    options->query.labels[LABEL_SOURCE], fmax(options->every_s, 0), err);
    respond_identity(request);
    if (stream)
        respond_stream(request, stream);
    return stream != NULL;
}
