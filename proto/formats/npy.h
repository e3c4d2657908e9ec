/* Writing NumPy's .npy. Reading goes through the table in format.h. */
#pragma once

#include "optics/frame.h"
#include "proto/formats/samples.h"

enum { NPY_HEADER_SIZE = 128 };

/* Version 1.0, little-endian, by rows. */
void npy_write_header(enum sample_type type, int width, int height, uint8_t *out);

/* The whole file, as SAMPLE_F32 or SAMPLE_F64: nanometres, NaN for no data, row 0 on top. */
size_t npy_size(const struct frame *frame, enum sample_type type);
void npy_write(const struct frame *frame, enum sample_type type, uint8_t *out);
