/* What a client asks of a calibration. */
#pragma once

#include "optics/absolute/design.h"
#include "proto/measurement/measure_options.h"

enum method { METHOD_ZERNIKE, METHOD_PIXEL };
extern const char *const method_names[2];

struct calibration_options {
    char name[RESOURCE_NAME_MAX + 1];
    int method; /* enum method */
    int order;
    struct aperture aperture; /* in camera pixels */
    double noise_nm, closure_limit_nm;
    unsigned refine; /* a set of enum refinement */
    bool wait;
};

extern const struct option_table calibration_option_table;

/* Also insists on a name. */
bool calibration_options_parse(const struct settings *settings, struct calibration_options *options,
                               struct error *err);

/* The flats of a set by name, in the order in which they first appear. */
struct flat_names {
    int count;
    char names[SET_MAX_FLATS][FLAT_NAME_MAX + 1];
};

struct calibration_request {
    struct calibration_options options;
    struct flat_names flat_names;
    struct set set;
    char ids[SET_MAX_MAPS][ID_SIZE];
};

/* -1 when there is none. */
int flat_names_find(const struct flat_names *flat_names, const char *name);

/* Adds one measurement to a set, and any new flats to flat_names. */
bool set_add(struct set *set, struct flat_names *flat_names, const char *reference,
             const char *test, double angle_deg, struct error *err);

/* NULL when memory runs out. */
json_t *setup_json(const struct setup *setup, const struct flat_names *flat_names);

/* Options may be in the body or in `query`. */
bool calibration_request_parse(struct bytes body, const struct settings *query,
                               struct calibration_request *request, struct error *err);

/* A body that parses back, the same for requests that ask the same. NULL when memory runs out. */
json_t *calibration_request_json(const struct calibration_request *request);
