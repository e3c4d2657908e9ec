/* From uploaded bytes to a frame: the format, the unit, the orientation. */
#pragma once

#include "proto/base/json.h"
#include "proto/formats/format.h"

struct input {
    struct header header;
    struct input_options in_force; /* what applies is set, and nothing else */
    double scale_nm, zero_nm;      /* height = zero + scale * sample */
    struct stack stack;            /* of an interferogram */
    double wedge;                  /* the height for each nm of optical path; NaN when unknown */
};

/* What can be refused before any of the body has come. */
bool input_options_check(const struct input_options *options, struct error *err);

/* What can be refused once the body's length is known. */
bool input_check_length(const struct input_options *options, size_t length, struct error *err);

/* Reads the header, and any samples that are not plain binary. The input borrows the bytes. */
bool input_describe(struct reader *reader, struct bytes bytes, struct input *input,
                    struct error *err);

/* Where the decoded frame lies on the camera. */
struct grid input_grid(const struct input *input);

/* All of the map but its samples. It borrows from the input. */
struct map input_to_map(const struct input *input);

/* From a result's `input` or a calibration's `grid`. False when it is not one. */
bool grid_from_json(json_t *object, struct grid *grid);

/* The memory that input_decode needs; none when the samples are already float32 rows. */
size_t input_decoded_size(const struct input *input);

/*
 * The frame borrows the samples, and *encoding unless they are float32 rows; that keeps its room.
 * `level` is a stored value to take off before rounding to float32. An interferogram's frame gets
 * no samples.
 */
struct frame input_frame(const struct input *input, double level, struct encoding *encoding);

/* The same, with its pixels made at once. */
struct frame input_decode(const struct input *input, float *room);

/* The value that is stored for a pixel of the decoded frame. */
double input_stored_value(const struct input *input, struct position position);

/* The whole frame in float64, row 0 first, with NaN for no data. Slow, but it rounds nothing. */
void input_write_heights(const struct input *input, double *heights_nm);
