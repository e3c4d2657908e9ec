/* NumPy's .npy. A frame is read through the table in format.h. */
#pragma once

#include "proto/formats/format.h"

enum { NPY_HEADER_SIZE = 128, NPY_MOST_AXES = 32 };

/* An array of (maps, rows, columns). With `by_columns`, the first of those varies fastest. */
struct npy_stack {
    struct samples samples; /* of one map */
    int maps;
    const uint8_t *data; /* within the file, and all there */
};

bool npy_read_stack(struct bytes bytes, int most_maps, struct npy_stack *stack, struct error *err);

/* An array of any shape and type. */
struct npy_array {
    char kind;              /* NumPy's letter, such as b for booleans and c for complex numbers */
    bool is_real;           /* its type is a sample's */
    struct samples samples; /* with no sides */
    int axes;
    size_t shape[NPY_MOST_AXES];
    struct bytes values; /* not checked against the shape */
};

/* False if it is not the file of a plain array. */
bool npy_describe(struct bytes bytes, struct npy_array *array);

/* Version 1.0, little-endian, by rows. */
void npy_write_header(enum sample_type type, int width, int height, uint8_t *out);

/* The same for (frames, rows, columns). One frame has no first axis. */
void npy_write_stack_header(enum sample_type type, int frames, int width, int height, uint8_t *out);

/* Adds to such a header, as a comment that NumPy passes over, where on the camera the array lies.
 */
void npy_note_offset(int column, int row, uint8_t *header);

/* The whole file, as SAMPLE_F32 or SAMPLE_F64: nanometres, NaN for no data, row 0 on top. */
size_t npy_size(const struct frame *frame, enum sample_type type);
void npy_write(const struct frame *frame, enum sample_type type, uint8_t *out);
