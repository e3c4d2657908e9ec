/* A client: its connection, and when to try again. */
#include "client/lib/connection.h"
#include "proto/options/settings.h"

#include "optics/base/common.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/random.h>
#include <time.h>

#define MEASUREMENTS "/v1/measurements"
enum { FIRST_PAUSE_MS = 50, LONGEST_PAUSE_MS = 2000, TEXTS = 5 };

/* A borrowed buffer, which has a connection of its own. */
struct loan {
    struct connection *connection;
    LIST_ENTRY(loan) link;
};

struct flatd {
    struct flatd_settings settings;
    char *texts[TEXTS];
    struct connection *connection; /* or NULL */
    LIST_HEAD(, loan) loans;
    bool answered;
};

struct flatd *flatd_open(const struct flatd_settings *given)
{
    struct flatd *client = calloc(1, sizeof *client);
    if (!client)
        return NULL;
    struct flatd_settings *own = &client->settings;
    *own = given ? *given : *own;
    own->url = own->url ? own->url : "http://127.0.0.1:6328";
    own->timeout_s = own->timeout_s > 0 ? fmin(own->timeout_s, 1e6) : 120;
    own->retry_s = own->retry_s == 0 ? 30 : own->retry_s;
    const char **texts[TEXTS] = {&own->url, &own->token, &own->ca_file, &own->curve_server_key,
                                 &own->curve_secret_key};
    for (int i = 0; i < TEXTS; i++)
        if (!(*texts[i] = client->texts[i] = strdup(*texts[i] ? *texts[i] : ""))) {
            flatd_close(client);
            return NULL;
        }
    return client;
}

static void disconnect(struct flatd *client)
{
    if (client->connection)
        client->connection->close(client->connection);
    client->connection = NULL;
}

/* NULL unless a buffer begins there. */
static struct loan *loan_at(const struct flatd *client, const void *memory)
{
    struct loan *loan = LIST_FIRST(&client->loans);
    while (loan && loan->connection->memory != memory)
        loan = LIST_NEXT(loan, link);
    return loan;
}

static void end_loan(struct loan *loan)
{
    LIST_REMOVE(loan, link);
    loan->connection->close(loan->connection);
    free(loan);
}

void flatd_give_back(struct flatd *client, void *memory)
{
    struct loan *loan = loan_at(client, memory);
    if (loan)
        end_loan(loan);
}

void flatd_close(struct flatd *client)
{
    if (!client)
        return;
    disconnect(client);
    for (struct loan *loan = LIST_FIRST(&client->loans), *next; loan; loan = next) {
        next = LIST_NEXT(loan, link);
        end_loan(loan);
    }
    for (int i = 0; i < TEXTS; i++)
        free(client->texts[i]);
    free(client);
}

static enum flatd_outcome fail(struct flatd_reply *reply, enum flatd_outcome outcome,
                               const char *detail)
{
    snprintf(reply->detail, sizeof reply->detail, "%s", detail);
    return outcome;
}

/* Of a failure on this side. */
static enum flatd_outcome outcome_of(const struct error *err)
{
    return err->code == ERR_BAD_OPTION ? FLATD_REFUSED : FLATD_UNAVAILABLE;
}

static bool has_scheme(const struct flatd *client, const char *scheme)
{
    return strncmp(client->settings.url, scheme, strlen(scheme)) == 0;
}

static bool deliver(struct flatd *client, const struct outbound *message, struct flatd_reply *reply,
                    struct error *err)
{
    const struct loan *loan = message->size > 0 ? loan_at(client, message->body) : NULL;
    if (loan)
        return loan->connection->send(loan->connection, message, reply, err);
    if (!client->connection)
        client->connection = has_scheme(client, LOCAL_SCHEME)
                                 ? local_connection_open(&client->settings, 0, err)
                             : has_scheme(client, "tcp://") || has_scheme(client, "ipc://")
                                 ? zmq_connection_open(&client->settings, err)
                                 : http_connection_open(&client->settings, err);
    if (client->connection && client->connection->send(client->connection, message, reply, err))
        return true;
    disconnect(client); /* a REQ socket that has had no reply can never send again */
    return false;
}

static enum flatd_outcome try_once(struct flatd *client, const struct outbound *message,
                                   struct flatd_reply *reply)
{
    const char *url = client->settings.url;
    struct error err;
    *reply = (struct flatd_reply){0};
    if (!deliver(client, message, reply, &err)) {
        *reply = (struct flatd_reply){0};
        return fail(reply, outcome_of(&err), err.message);
    }
    client->answered = true;
    int status = reply->status;
    if (status == 200 || status == 202 || status == 204)
        return FLATD_DONE;
    const char *code = flatd_text(reply, "code"), *detail = flatd_text(reply, "detail");
    snprintf(reply->code, sizeof reply->code, "%s", code && detail ? code : "");
    error_format(&err, ERR_SYSTEM_FAILURE, "%s answered with status %d, but not as flatd would",
                 url, status);
    bool passing = status == 429 || (status >= 502 && status <= 504);
    return fail(reply, *reply->code && !passing ? FLATD_REFUSED : FLATD_UNAVAILABLE,
                *reply->code ? detail : err.message);
}

static const char *option(const char *const *options, const char *name)
{
    for (; options[0]; options += 2)
        if (names_equal(options[0], name))
            return options[1];
    return NULL;
}

static bool may_repeat(const struct flatd *client, const struct outbound *message, int status)
{
    const char *key = option(message->options, "key");
    bool harmless = message->borrows || names_equal(message->method, "GET") ||
                    names_equal(message->method, "PUT") || (key && *key) ||
                    strcmp(message->path, MEASUREMENTS) == 0 ||
                    strcmp(message->path, "/v1/calibrations") == 0;
    return status == 429 ||
           (harmless && (status == 0 ? client->answered || !client->settings.fail_if_absent
                                     : status >= 502 && status <= 504));
}

/* Sleeps to the end, however many signals come meanwhile. */
static void sleep_until(double end_ms)
{
    struct timespec end = timespec_at(end_ms);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR)
        continue;
}

static enum flatd_outcome persist(struct flatd *client, const struct outbound *message,
                                  struct flatd_reply *reply)
{
    enum flatd_outcome outcome = try_once(client, message, reply);
    double end_ms = monotonic_ms() + client->settings.retry_s * 1e3;
    for (int pause_ms = FIRST_PAUSE_MS; outcome == FLATD_UNAVAILABLE && monotonic_ms() < end_ms &&
                                        may_repeat(client, message, reply->status);
         pause_ms = min_int(2 * pause_ms, LONGEST_PAUSE_MS)) {
        flatd_reply_clear(reply);
        sleep_until(fmin(monotonic_ms() + pause_ms, end_ms));
        outcome = try_once(client, message, reply);
    }
    return outcome;
}

/* Leaves room for a key. False if there are too many, or a name has no value. */
static bool join(const char **into, const char *const *first, const char *const *second)
{
    int count = 0;
    for (int list = 0; list < 2; list++)
        for (const char *const *next = list ? second : first; next && next[0]; next += 2) {
            if (!next[1] || count == 2 * (SETTINGS_MAX - 1))
                return false;
            into[count++] = next[0];
            into[count++] = next[1];
        }
    into[count] = NULL;
    return true;
}

static enum flatd_outcome send_with(struct flatd *client, struct outbound message,
                                    const char *const *more, struct flatd_reply *reply)
{
    const char *options[2 * SETTINGS_MAX + 1], **end = options;
    unsigned long long random[2];
    char key[64];
    *reply = (struct flatd_reply){0};
    if (!join(options, message.options, more))
        return fail(reply, FLATD_REFUSED, "an option has no value, or there are too many");
    const char *keep = option(options, "keep");
    if (names_equal(message.method, "POST") && strcmp(message.path, MEASUREMENTS) == 0 &&
        !option(options, "key") && !(keep && names_equal(keep, "none"))) {
        if (getrandom(random, sizeof random, 0) != sizeof random)
            return fail(reply, FLATD_UNAVAILABLE,
                        "the system gave no random bytes for a retry key");
        snprintf(key, sizeof key, "%016llx%016llx", random[0], random[1]);
        while (*end)
            end++;
        end[0] = "key", end[1] = key, end[2] = NULL;
    }
    message.options = options;
    return persist(client, &message, reply);
}

enum flatd_outcome flatd_request(struct flatd *client, const char *method, const char *path,
                                 const char *const *options, const void *body, size_t size,
                                 struct flatd_reply *reply)
{
    return send_with(client, (struct outbound){method, path, options, body, .size = size}, NULL,
                     reply);
}

enum flatd_outcome flatd_measure(struct flatd *client, const void *file, size_t size,
                                 const char *const *options, struct flatd_reply *reply)
{
    return flatd_request(client, "POST", MEASUREMENTS, options, file, size, reply);
}

/* The layout is spelt out, so that a profile's cannot apply. */
enum flatd_outcome flatd_measure_heights(struct flatd *client, const float *heights, int width,
                                         int height, const char *const *options,
                                         struct flatd_reply *reply)
{
    char columns[16], rows[16];
    snprintf(columns, sizeof columns, "%d", width);
    snprintf(rows, sizeof rows, "%d", height);
    const char *const shape[] = {"width",      columns,  "height", rows,   "dtype", "f32",
                                 "byte_order", "little", "layout", "rows", NULL};
    size_t size = sizeof *heights * max_int(width, 0) * max_int(height, 0);
    return send_with(client,
                     (struct outbound){"POST", MEASUREMENTS, options, heights, .size = size}, shape,
                     reply);
}

enum flatd_outcome flatd_borrow(struct flatd *client, size_t size, void **memory,
                                struct flatd_reply *reply)
{
    struct error err;
    *memory = NULL;
    *reply = (struct flatd_reply){0};
    if (!has_scheme(client, LOCAL_SCHEME))
        return fail(reply, FLATD_REFUSED,
                    "only a client whose URL is unix:///PATH can borrow a buffer");
    if (size == 0)
        return fail(reply, FLATD_REFUSED, "a buffer needs a size above 0");
    struct loan *loan = alloc_zeroed(sizeof *loan, &err);
    if (!loan || !(loan->connection = local_connection_open(&client->settings, size, &err))) {
        free(loan);
        return fail(reply, outcome_of(&err), err.message);
    }
    /* Its memory is NULL as yet, and so is this message's body, which is how it is found. */
    LIST_INSERT_HEAD(&client->loans, loan, link);
    const struct outbound message = {
        .options = (const char *[]){NULL}, .size = size, .borrows = true};
    enum flatd_outcome outcome = persist(client, &message, reply);
    if (outcome == FLATD_DONE)
        *memory = loan->connection->memory;
    else
        end_loan(loan);
    return outcome;
}
