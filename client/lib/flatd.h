/*
 * libflatd: a client of the flatd daemon, over HTTP, ZeroMQ or its Unix socket. Build with
 * `pkg-config --cflags --libs flatd`. One thread uses a client at a time.
 */
#ifndef FLATD_H
#define FLATD_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* What is zero or NULL takes its default. */
struct flatd_settings {
    const char *url;     /* http://, https://, tcp://, ipc:// or unix://; http://127.0.0.1:6328 */
    const char *token;   /* a bearer token */
    const char *ca_file; /* for HTTPS, in place of the system's authorities */
    const char *curve_server_key, *curve_secret_key; /* in Z85 */
    double timeout_s;                                /* for each try; 120 */
    double retry_s; /* how long to go on trying after a first failure; 30, or negative for not at
                       all */
    bool fail_if_absent; /* do not retry a daemon that has never answered this client */
};

enum flatd_outcome {
    FLATD_DONE,        /* which says nothing of the part: see flatd_passed */
    FLATD_REFUSED,     /* the same request would be refused again */
    FLATD_UNAVAILABLE, /* no answer, or a daemon that is full or stopping, through every retry */
};

/* Whatever the outcome, give it to flatd_reply_clear afterwards. */
struct flatd_reply {
    int status; /* as in HTTP; 0 for no answer */
    char *body; /* NULL for no answer; else it has a NUL beyond its size */
    size_t size;
    char code[32], detail[400]; /* of a problem; the code is empty unless the daemon gave one */
    void *parsed;               /* the library's own */
};

struct flatd;

/* Copies the settings, and connects when first used. NULL when memory runs out. */
struct flatd *flatd_open(const struct flatd_settings *settings);
void flatd_close(struct flatd *client);

/*
 * Options are names and values in turn, then NULL; or NULL for none. A measurement gets a retry key
 * unless it has one or has keep=none, so however often it is sent, it is stored once.
 */

/* A file's bytes, in any format that the daemon reads. */
enum flatd_outcome flatd_measure(struct flatd *client, const void *file, size_t size,
                                 const char *const *options, struct flatd_reply *reply);

/* Rows of heights, the top one first, with NaN for no data. Give their unit, or a profile with one.
 */
enum flatd_outcome flatd_measure_heights(struct flatd *client, const float *heights, int width,
                                         int height, const char *const *options,
                                         struct flatd_reply *reply);

/* Any route. A request that could take effect twice is only sent again after a 429. */
enum flatd_outcome flatd_request(struct flatd *client, const char *method, const char *path,
                                 const char *const *options, const void *body, size_t size,
                                 struct flatd_reply *reply);

/*
 * With a unix:// URL: memory that the daemon shares, aligned to a page. A body that begins there
 * is read where it lies, by any of the three functions above; refill it once that has returned.
 * It keeps its address until it is given back or the client is closed, even if the daemon restarts.
 */
enum flatd_outcome flatd_borrow(struct flatd *client, size_t size, void **memory,
                                struct flatd_reply *reply);
void flatd_give_back(struct flatd *client, void *memory); /* accepts NULL */

/*
 * A field of a JSON reply, such as "surface.pv_nm" or "warnings.0.message". NaN, NULL or 0 if it is
 * missing or of another type. Text lasts as long as the reply.
 */
double flatd_number(struct flatd_reply *reply, const char *path);
const char *flatd_text(struct flatd_reply *reply, const char *path);
size_t flatd_count(struct flatd_reply *reply, const char *path);

enum flatd_verdict {
    FLATD_VERDICT_NONE, /* there were no limits, or the reply is not a finished measurement */
    FLATD_VERDICT_PASS,
    FLATD_VERDICT_FAIL,
    FLATD_VERDICT_UNDECIDED, /* by "verdict.doubts", or by a line's "within_uncertainty" */
};

enum flatd_verdict flatd_verdict_of(struct flatd_reply *reply);

/* True only for FLATD_VERDICT_PASS. */
bool flatd_passed(struct flatd_reply *reply);

void flatd_reply_clear(struct flatd_reply *reply);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
