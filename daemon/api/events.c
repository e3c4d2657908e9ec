#include "daemon/api/events.h"

#include "daemon/store/history.h"
#include "proto/base/text.h"

#include <stdlib.h>
#include <string.h>

enum { EVENTS_AT_ONCE = 50, TICK_MS = 250 };

struct stream {
    struct events *events;
    TAILQ_ENTRY(stream) link;
    /* A waiting reader neither reads nor leaves, so the pump may use the rest without the lock. */
    bool waiting, ended;
    pthread_cond_t fed;
    long long seen_changes;
    double heard_ms;

    char source[LABEL_MAX + 1];
    long long last_seq, serial;
    bool opening; /* it has yet to say where it starts */
    bool behind;  /* it must read from the store */
    char *text;
    size_t size, sent;

    /* A throttled stream gives only the latest result, if that is new, as each period starts. */
    double period_ms, period;
    long long shown_changes;
    char shown[ID_SIZE];
};

struct events {
    struct archive *archive;
    const struct config *config;
    pthread_t pump;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    TAILQ_HEAD(, stream) streams;
    int count, unthrottled; /* all streams, and those that give every result */
    long long changes;
    long long seq_at_start; /* the last that was given before this start */
    bool stopping;
};

struct writing {
    struct stream *stream;
    FILE *out;
    int count;
};

static bool write_event(const struct entry *entry, void *context, struct error *err)
{
    struct writing *writing = context;
    struct stream *stream = writing->stream;
    char *document = archive_document(stream->events->archive, entry);
    bool ok = document &&
              (entry->seq == 0 || fprintf(writing->out, "id: %lld\n", entry->seq) > 0) &&
              fprintf(writing->out, "data: %s\n", document) > 0;
    free(document);
    stream->last_seq = entry->seq > 0 ? entry->seq : stream->last_seq;
    writing->count++;
    return ok || error_no_memory(err);
}

/* Whatever had a serial before the store is read is in the store, so nothing falls between them. */
static bool catch_up(struct writing *writing, struct error *err)
{
    struct stream *stream = writing->stream;
    struct archive *archive = stream->events->archive;
    struct history_query query = {HISTORY_UNBOUNDED, .limit = EVENTS_AT_ONCE};
    query.after = (double)stream->last_seq;
    memcpy(query.labels[LABEL_SOURCE], stream->source, sizeof stream->source);
    stream->serial = result_cache_stats(archive->results).last_serial;
    bool ok = history_page(archive->store, &query, write_event, writing, err);
    stream->behind = writing->count >= EVENTS_AT_ONCE;
    return ok;
}

static bool write_news(struct writing *writing, struct error *err)
{
    struct stream *stream = writing->stream;
    struct entry entry = {0};
    bool ok = true, more = true;
    while (ok && more && writing->count < EVENTS_AT_ONCE) {
        if (stream->behind) {
            ok = catch_up(writing, err);
            continue;
        }
        ok = result_cache_next(stream->events->archive->results, &stream->serial, &stream->behind,
                               &entry, err);
        more = *entry.id || stream->behind;
        if (ok && *entry.id && !entry.draft && (entry.seq == 0 || entry.seq > stream->last_seq) &&
            (!*stream->source || strcmp(stream->source, entry.labels[LABEL_SOURCE]) == 0))
            ok = write_event(&entry, writing, err);
    }
    entry_clear(&entry);
    return ok;
}

static bool write_latest(struct writing *writing, struct error *err)
{
    struct stream *stream = writing->stream;
    if (stream->shown_changes == stream->seen_changes)
        return true;
    stream->shown_changes = stream->seen_changes;
    struct entry entry = {0};
    bool ok = archive_latest(stream->events->archive, stream->source, &entry, err)
                  ? strcmp(entry.id, stream->shown) == 0 || write_event(&entry, writing, err)
                  : err->code == ERR_NOT_FOUND;
    memcpy(stream->shown, entry.id, ID_SIZE);
    entry_clear(&entry);
    return ok;
}

/* By the daemon's clock, so that streams move in step and their readers ask for the same maps. */
static double period_now(const struct stream *stream)
{
    return floor(monotonic_ms() / stream->period_ms);
}

static bool news_due(const struct stream *stream)
{
    return stream->period_ms > 0 ? period_now(stream) != stream->period
                                 : stream->seen_changes != stream->events->changes;
}

/* Often enough, too, that the connection is not closed for being idle. */
static bool heartbeat_due(const struct stream *stream)
{
    const struct config *config = stream->events->config;
    return monotonic_ms() - stream->heard_ms >=
           1e3 * fmin(config->heartbeat_s, floor(config->idle_timeout_s) / 3);
}

/* A client that has left is noticed only on a write, so a quiet stream gets a comment. */
static bool refill(struct stream *stream)
{
    struct text text;
    if (!text_open(&text))
        return false;
    bool throttled = stream->period_ms > 0, ok = true;
    if (stream->opening) /* so that a client that is cut off before any event can resume */
        fprintf(text.out, "id: %lld\n\n", stream->last_seq);
    else if (throttled || heartbeat_due(stream))
        fputs(":\n\n", text.out);
    stream->opening = false;
    if (!throttled || news_due(stream)) {
        stream->period = throttled ? period_now(stream) : 0;
        ok = (throttled ? write_latest : write_news)(&(struct writing){stream, text.out, 0},
                                                     &(struct error){0});
    }
    free(stream->text);
    stream->text = text_finish(&text);
    stream->size = text.size;
    stream->sent = 0;
    return ok && stream->text;
}

static struct stream *next_due(struct events *events)
{
    struct stream *stream;
    TAILQ_FOREACH (stream, &events->streams, link)
        if (stream->waiting && (stream->ended || news_due(stream) || heartbeat_due(stream)))
            break;
    return stream;
}

static void feed(struct events *events, struct stream *stream)
{
    stream->seen_changes = events->changes;
    TAILQ_REMOVE(&events->streams, stream, link); /* to the back, so that streams take turns */
    TAILQ_INSERT_TAIL(&events->streams, stream, link);
    if (!stream->ended) {
        pthread_mutex_unlock(&events->lock);
        bool ok = refill(stream);
        pthread_mutex_lock(&events->lock);
        stream->ended |= !ok;
    }
    if (stream->ended || stream->size > 0) {
        stream->heard_ms = monotonic_ms();
        stream->waiting = false;
        pthread_cond_signal(&stream->fed);
    }
}

static void *pump(void *argument)
{
    struct events *events = argument;
    pthread_mutex_lock(&events->lock);
    for (struct stream *stream; (stream = next_due(events)) || !events->stopping;) {
        if (stream) {
            feed(events, stream);
        } else if (events->count == 0) {
            pthread_cond_wait(&events->wake, &events->lock);
        } else {
            struct timespec until = timespec_at(monotonic_ms() + TICK_MS);
            pthread_cond_timedwait(&events->wake, &events->lock, &until);
        }
    }
    pthread_mutex_unlock(&events->lock);
    return NULL;
}

struct events *events_start(struct archive *archive, const struct config *config, struct error *err)
{
    struct events *events = malloc(sizeof *events);
    if (events) {
        *events = (struct events){.archive = archive,
                                  .config = config,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .seq_at_start = result_cache_stats(archive->results).last_seq};
        TAILQ_INIT(&events->streams);
        pthread_condattr_t attributes;
        pthread_condattr_init(&attributes);
        pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
        pthread_cond_init(&events->wake, &attributes);
        if (pthread_create(&events->pump, NULL, pump, events) == 0)
            return events;
    }
    error_set(err, ERR_SYSTEM_FAILURE, "cannot start the thread for event streams");
    free(events);
    return NULL;
}

static void end_streams(struct events *events, bool for_good)
{
    pthread_mutex_lock(&events->lock);
    events->stopping |= for_good;
    struct stream *stream;
    TAILQ_FOREACH (stream, &events->streams, link)
        stream->ended = true;
    pthread_cond_signal(&events->wake);
    pthread_mutex_unlock(&events->lock);
}

void events_end_streams(struct events *events)
{
    end_streams(events, false);
}

void events_stop(struct events *events)
{
    if (!events)
        return;
    end_streams(events, true);
    pthread_join(events->pump, NULL);
}

void events_notify(struct events *events)
{
    pthread_mutex_lock(&events->lock);
    events->changes++;
    if (events->unthrottled > 0)
        pthread_cond_signal(&events->wake);
    pthread_mutex_unlock(&events->lock);
}

int events_stream_count(struct events *events)
{
    pthread_mutex_lock(&events->lock);
    int count = events->count;
    pthread_mutex_unlock(&events->lock);
    return count;
}

struct stream *stream_open(struct events *events, long long after, const char *source,
                           double every_s, struct error *err)
{
    struct stream *stream = alloc_zeroed(sizeof *stream, err);
    if (!stream)
        return NULL;
    struct result_cache_stats now = result_cache_stats(events->archive->results);
    stream->events = events;
    stream->fed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    stream->heard_ms = -INFINITY; /* so that the client hears at once that it is connected */
    stream->period_ms = 1e3 * every_s;
    stream->period = stream->shown_changes = -1;
    stream->serial = now.last_serial;
    if (after > now.last_seq) /* the store has been replaced, which takes a restart */
        after = events->seq_at_start;
    stream->opening = every_s == 0;
    stream->behind = after >= 0 && after < now.last_seq;
    stream->last_seq = stream->behind ? after : now.last_seq;
    snprintf(stream->source, sizeof stream->source, "%s", source);

    pthread_mutex_lock(&events->lock);
    bool ok =
        events->stopping
            ? error_stopping(err)
            : events->count < events->config->event_streams ||
                  error_set(
                      err, ERR_BUSY,
                      "%d event streams are open, which is the limit; poll, or raise event_streams",
                      events->count);
    if (ok) {
        TAILQ_INSERT_TAIL(&events->streams, stream, link);
        events->count++;
        events->unthrottled += every_s == 0;
    }
    pthread_mutex_unlock(&events->lock);
    if (ok)
        return stream;
    free(stream);
    return NULL;
}

void stream_close(struct stream *stream)
{
    if (!stream)
        return;
    struct events *events = stream->events;
    pthread_mutex_lock(&events->lock);
    TAILQ_REMOVE(&events->streams, stream, link);
    events->count--;
    events->unthrottled -= stream->period_ms == 0;
    pthread_mutex_unlock(&events->lock);
    pthread_cond_destroy(&stream->fed);
    free(stream->text);
    free(stream);
}

ssize_t stream_read(struct stream *stream, char *to, size_t most)
{
    struct events *events = stream->events;
    pthread_mutex_lock(&events->lock);
    if (!stream->ended && stream->sent == stream->size) {
        stream->waiting = true;
        stream->seen_changes = -1; /* the last refill may have stopped short */
        pthread_cond_signal(&events->wake);
        while (stream->waiting)
            pthread_cond_wait(&stream->fed, &events->lock);
    }
    ssize_t count = -1;
    if (!stream->ended) {
        count = (ssize_t)(stream->size - stream->sent < most ? stream->size - stream->sent : most);
        memcpy(to, stream->text + stream->sent, count);
        stream->sent += count;
    }
    pthread_mutex_unlock(&events->lock);
    return count;
}
