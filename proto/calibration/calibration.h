/* A calibration's document: written once from a solve, and read back to draw its flats. */
#pragma once

#include "optics/absolute/solve.h"
#include "proto/calibration/calibration_request.h"
#include "proto/formats/history_json.h"
#include "proto/measurement/result.h"

/* The input frames as they were uploaded, then each flat's detail if the method is pixel. */
enum { CALIBRATION_MAX_FILES = SET_MAX_MAPS + SET_MAX_FLATS };

#define CALIBRATION_MAX_BYTES (4 * MIB)

/* What is needed to use a calibration. */
struct calibration {
    char name[RESOURCE_NAME_MAX + 1];
    struct flat_names flat_names;
    int order, maps, files;
    struct circle circle;
    struct map first; /* the first measurement's, without samples */
    struct warnings warnings;
    coeffs terms[SET_MAX_FLATS];
    double shifts[SET_MAX_FLATS]; /* of each flat's detail */
    char checksums[CALIBRATION_MAX_FILES][CHECKSUM_SIZE];
};

enum noise_source { NOISE_GIVEN, NOISE_AVERAGES, NOISE_CLOSURE };

/* All that a solve finds. Start zeroed. */
struct calibration_result {
    long long created_ms;
    struct map first; /* the first measurement's, without samples */
    json_t *inputs;   /* for each map, how it was decoded */
    struct solve solve;
    enum noise_source noise_source;
    int files;
    char checksums[CALIBRATION_MAX_FILES][CHECKSUM_SIZE];
    struct warnings warnings;
    const char *backend;
    double compute_ms, iterate_ms; /* iterate_ms is part of compute_ms, or NaN */
};

/* The document as JSON text. Adds the result's warnings first. NULL when memory runs out. */
char *calibration_body(const struct calibration_request *request,
                       struct calibration_result *result);

/* The document of a calibration that is queued, has run `done` iterations, or has a `failure`. */
char *unfinished_calibration_body(const char *name, const char *status, int done,
                                  const struct error *failure);

/* Checks all that it reads, since another node may have written the body. */
bool calibration_read(struct bytes body, struct calibration *calibration, struct error *err);

/* A flat's detail is stored as float32 .npy, on the window of calibration_figure. */
size_t detail_file_size(const struct circle *circle);

/* A calibrated flat's form. The caller must fill in its detail pixels. */
struct figure calibration_figure(const struct calibration *calibration, int flat);
