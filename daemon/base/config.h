/* The daemon's settings: the defaults, then an INI file, then flags. */
#pragma once

#include "proto/measurement/result.h"

enum { ADDRESS_MAX = 255, PATH_TEXT_MAX = 1023, LIST_TEXT_MAX = 1023, WARM_MAX = 16 };
enum backend_choice { BACKEND_AUTO, BACKEND_CUDA, BACKEND_CPU };

struct warm_list {
    int count;
    struct warm_size {
        int width, height;
        struct aperture aperture; /* given, or inscribed */
    } sizes[WARM_MAX];
};

enum { LANES_MAX = 64 };

struct config {
    char http[ADDRESS_MAX + 1], zmq[ADDRESS_MAX + 1], publish[ADDRESS_MAX + 1];
    char socket[ADDRESS_MAX + 1];
    char state_dir[PATH_TEXT_MAX + 1];
    char node[NODE_MAX + 1], lab[LABEL_MAX + 1];
    int backend; /* enum backend_choice */
    int device, simd, threads, lanes;
    struct warm_list warm;
    int pool_mib, recent_mib, cache_mib, solve_mib;
    int decoders, decoder_mib;
    double decoder_timeout_s;
    char decoder[PATH_TEXT_MAX + 1];
    int queue_frames, recent_results, connections;
    int event_streams;
    double idle_timeout_s, transfer_timeout_s, heartbeat_s, stall_timeout_s, drain_timeout_s;
    char tls_cert_file[PATH_TEXT_MAX + 1], tls_key_file[PATH_TEXT_MAX + 1];
    char curve_key_file[PATH_TEXT_MAX + 1];
    bool allow_open;

    /* A reload can change the fields from here on, which must stay last. */
    char tokens_file[PATH_TEXT_MAX + 1], curve_clients_file[PATH_TEXT_MAX + 1];
    char hosts[LIST_TEXT_MAX + 1], cors_origins[LIST_TEXT_MAX + 1];
    double retain_days, retain_frames_days; /* NaN for ever */
    int auto_frames_mib;                    /* or OPTION_AUTO */
};

extern const struct option_table config_table;

/* `path` may be NULL. */
bool config_load(const char *path, const struct settings *flags, struct config *config,
                 struct error *err);

/* As an INI file that gives the same settings. */
void config_print(const struct config *config, FILE *out);

/* Logs each key that differs, and that a reload cannot take. */
void config_log_fixed_changes(const struct config *running, const struct config *wanted);

bool listener_is_off(const char *address);
