#include "daemon/recent.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

struct record {
    TAILQ_ENTRY(record) link, frame_link;
    char id[ID_SIZE];
    long long seq;
    struct buffer *upload; /* NULL once it has gone */
    char *body;
    struct measure_options options;
};

TAILQ_HEAD(records, record);

struct recent {
    pthread_mutex_t lock;
    struct records all, with_frames; /* newest first */
    struct recent_stats stats;
    size_t most_results, frame_budget;
    long long last_seq;
    recent_listener *listener;
    void *context;
};

struct recent *recent_new(int most_results, size_t frame_budget, recent_listener *listener,
                          void *context)
{
    struct recent *recent = malloc(sizeof *recent);
    if (!recent)
        return NULL;
    *recent = (struct recent){.most_results = most_results,
                              .frame_budget = frame_budget,
                              .listener = listener,
                              .context = context};
    pthread_mutex_init(&recent->lock, NULL);
    TAILQ_INIT(&recent->all);
    TAILQ_INIT(&recent->with_frames);
    return recent;
}

/* NOLINTBEGIN(clang-analyzer-*): it cannot see that TAILQ_REMOVE changes the list's ends */
static void drop_frame(struct recent *recent, struct record *record)
{
    TAILQ_REMOVE(&recent->with_frames, record, frame_link);
    recent->stats.frame_bytes -= record->upload->capacity;
    buffer_release(record->upload);
    record->upload = NULL;
}

static void drop_oldest_result(struct recent *recent)
{
    struct record *record = TAILQ_LAST(&recent->all, records);
    if (record->upload)
        drop_frame(recent, record);
    TAILQ_REMOVE(&recent->all, record, link);
    recent->stats.results--;
    free(record->body);
    free(record);
}

void recent_free(struct recent *recent)
{
    if (!recent)
        return;
    while (recent->stats.results > 0)
        drop_oldest_result(recent);
    pthread_mutex_destroy(&recent->lock);
    free(recent);
}

static char *document_of(const struct record *record, struct error *err)
{
    char *document =
        result_document(record->id, record->seq, record->upload ? "memory" : "gone", record->body);
    if (!document)
        error_no_memory(err);
    return document;
}

static void insert(struct recent *recent, struct record *record)
{
    TAILQ_INSERT_HEAD(&recent->all, record, link);
    if (++recent->stats.results > recent->most_results)
        drop_oldest_result(recent);
    if (!record->upload)
        return;
    TAILQ_INSERT_HEAD(&recent->with_frames, record, frame_link);
    recent->stats.frame_bytes += buffer_hold(record->upload)->capacity;
    while (recent->stats.frame_bytes > recent->frame_budget)
        drop_frame(recent, TAILQ_LAST(&recent->with_frames, records));
}

/* NOLINTEND(clang-analyzer-*) */

char *recent_add(struct recent *recent, const struct result *result, struct buffer *upload,
                 struct error *err)
{
    struct record *record = malloc(sizeof *record);
    char *body = result_body(result), *document = NULL;
    if (record && body) {
        *record = (struct record){.body = body, .options = result->options};
        memcpy(record->id, result->id, ID_SIZE);
        record->upload = upload->capacity <= recent->frame_budget ? upload : NULL;
        pthread_mutex_lock(&recent->lock);
        record->seq = result->options.keep == KEEP_NONE ? 0 : ++recent->last_seq;
        document = document_of(record, err);
        if (document) {
            insert(recent, record);
            recent->listener(recent->context, result->options.source, document);
        }
        pthread_mutex_unlock(&recent->lock);
    }
    if (!document) {
        error_no_memory(err);
        free(body);
        free(record);
    }
    return document;
}

static struct record *find(struct recent *recent, const char *id, struct error *err)
{
    struct record *record;
    TAILQ_FOREACH (record, &recent->all, link)
        if (strcmp(record->id, id) == 0)
            return record;
    error_set(err, ERR_NOT_FOUND,
              "there is no measurement \"%.90s\" among the last %zu since this daemon started", id,
              recent->most_results);
    return NULL;
}

char *recent_by_id(struct recent *recent, const char *id, struct error *err)
{
    pthread_mutex_lock(&recent->lock);
    struct record *record = find(recent, id, err);
    char *document = record ? document_of(record, err) : NULL;
    pthread_mutex_unlock(&recent->lock);
    return document;
}

char *recent_latest(struct recent *recent, const char *source, struct error *err)
{
    pthread_mutex_lock(&recent->lock);
    struct record *record = TAILQ_FIRST(&recent->all);
    while (record && *source && strcmp(record->options.source, source) != 0)
        record = TAILQ_NEXT(record, link);
    char *document = record ? document_of(record, err) : NULL;
    pthread_mutex_unlock(&recent->lock);
    if (!record)
        error_set(err, ERR_NOT_FOUND,
                  "there is no measurement%s%s yet; POST a frame to /v1/measurements",
                  *source ? " from " : "", source);
    return document;
}

struct buffer *recent_frame(struct recent *recent, const char *id, struct measure_options *options,
                            struct error *err)
{
    struct buffer *upload = NULL;
    pthread_mutex_lock(&recent->lock);
    struct record *record = find(recent, id, err);
    if (record && record->upload) {
        upload = buffer_hold(record->upload);
        *options = record->options;
    } else if (record) {
        error_set(err, ERR_FRAME_GONE,
                  "the frame of %s is no longer held; send it again, or raise recent_mib", id);
    }
    pthread_mutex_unlock(&recent->lock);
    return upload;
}

bool recent_drop_frame(struct recent *recent)
{
    pthread_mutex_lock(&recent->lock);
    struct record *oldest = TAILQ_LAST(&recent->with_frames, records);
    if (oldest)
        drop_frame(recent, oldest);
    pthread_mutex_unlock(&recent->lock);
    return oldest != NULL;
}

struct recent_stats recent_stats(struct recent *recent)
{
    pthread_mutex_lock(&recent->lock);
    struct recent_stats stats = recent->stats;
    pthread_mutex_unlock(&recent->lock);
    return stats;
}
