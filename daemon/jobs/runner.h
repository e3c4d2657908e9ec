/*
 * The one way in for work that is stored. The runner owns what all such work has in common: retry
 * keys, the early answer of wait=false, trying again, going on after a restart, and crash counts.
 */
#pragma once

#include "daemon/base/prometheus.h"
#include "daemon/base/thread_pool.h"
#include "daemon/compute/solve_slot.h"
#include "daemon/maps/loader.h"
#include "daemon/store/retention.h"

enum { JOB_TYPES = 2 };

/* What all jobs share. */
struct jobs {
    struct loader *loader;
    const struct config *config;
    const struct retention *retention;
    struct prometheus *prometheus;
    struct solve_slot solve_slot;

    pthread_mutex_t mutex;
    pthread_cond_t job_ended;
    long long endings;

    struct backlog { /* of each type, the jobs that an earlier run did not finish */
        struct task task;
        struct jobs *jobs;
        const struct job_type *type;
        char *names; /* each ends in a newline; NULL for none */
    } backlogs[JOB_TYPES];
};

/* The first member of each type's own struct. The text is that struct's. */
struct job {
    struct jobs *jobs;
    const struct job_type *type;
    char name[ID_SIZE]; /* by which clients know it */
    const char *id;     /* by which crashes are counted; a name may pass to another job */
    const char *key;    /* the same key again is a retry; empty for none */
    const char *source; /* for the log, or NULL */
    bool wait;          /* the client waits for the outcome */
    bool awaits_first;  /* a retry that needs the first to have finished */
    bool stored;        /* it is on disk unfinished, and will be finished whatever happens */
    int crashes;
};

/* What a transport hands over. The runner only borrows it. */
struct submission {
    struct settings *options; /* a JSON body's members are added to these */
    struct buffer *body;      /* NULL when it is empty */
    const char *checksum;     /* the body's, or NULL if it is not yet known */
    const char *parent;       /* the measurement whose frame is to be measured again, or NULL */
    long long received_ms;
    double receive_ms;

    /* Called once, unless the job is refused. Takes the document, which is NULL for want of memory.
     */
    void (*answer)(struct submission *submission, const struct job *job, char *document);
};

struct derivation_request;

/* Something that a client can ask for. One that derives a map is measured and stored like an
 * upload. */
struct procedure {
    const struct job_type *type;

    /* These are for a derived map alone; see derivation.h. */
    const char *kind;      /* under which its result has the summary */
    const char *inputs[2]; /* the names that the body's list of maps may have */
    struct option_table options;
    /*
     * Refuses what it can without a frame, and adds the maps' ids to the request. If it adds none,
     * the map is derived before any 202.
     */
    bool (*check)(struct derivation_request *request, struct error *err);
    /* Gives the frame, as derived_frame makes it. NULL on failure. */
    struct buffer *(*derive)(struct derivation_request *request, struct error *err);
    /* Whether a summary is of what the request asks for. It lets a retry succeed after its maps
     * have gone. */
    bool (*derived)(json_t *summary, struct derivation_request *request);
};

enum job_state { JOB_ABSENT, JOB_PENDING, JOB_FINISHED };

/* How one kind of outcome is made and stored. */
struct job_type {
    size_t size;
    const char *collection; /* under /v1 */
    enum lock_scope key_scope, job_scope;
    const char *crashed; /* the message of a job that has crashed too often */

    /* Reads and checks a submission. */
    bool (*open)(struct job *job, const struct procedure *procedure,
                 const struct submission *submission, struct error *err);
    /* Looks for a job with the same key, and refuses one that asked for something else. */
    bool (*find_first)(struct job *job, enum job_state *state, struct error *err);
    /* Makes the job stand for that one. */
    bool (*repeat)(struct job *job, struct error *err);
    /* Does and stores the work, or stores the job and sets `stored`. */
    bool (*start)(struct job *job, struct error *err);

    /* For a stored job, of which only the name may be known. */
    bool (*load)(struct job *job, enum job_state *state, struct error *err);
    bool (*run)(struct job *job, struct error *err);
    bool (*record)(struct job *job, const struct error *failure,
                   struct error *err); /* no failure is NULL */

    char *(*document)(struct job *job);
    void (*release)(struct job *job); /* of what others may be waiting for; it can run again */
    void (*clear)(struct job *job);

    bool (*list_pending)(struct store *store, char **names, struct error *err);
    bool (*remove)(struct loader *loader, const char *name, struct error *err);
};

extern const struct job_type measurement_job, calibration_job;

/* Given its first four members, finds the backlogs and opens the crash log. */
bool jobs_open(struct jobs *jobs, struct error *err);
void jobs_close(struct jobs *jobs);

/* Starts on the backlogs, each on a thread of its own. */
bool jobs_resume(struct jobs *jobs, struct thread_pool *workers, struct error *err);

/* On a thread that may wait. With wait=false it answers early, and returns once the job has ended.
 */
bool jobs_submit(struct jobs *jobs, const struct procedure *procedure,
                 struct submission *submission, struct error *err);

/* Stops the job if there is one, and deletes it or its outcome. */
bool jobs_delete(struct jobs *jobs, const struct job_type *type, const char *name,
                 struct error *err);

/* Waits until a stored job has ended since the last call. Start *seen at -1, which does not wait.
 */
bool jobs_wait(struct jobs *jobs, long long *seen, struct error *err);
