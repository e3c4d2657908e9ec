/*
 * Several files in one: a signature of 8 bytes, the number of parts and the size of each as
 * little-endian 64-bit integers, then the parts, each starting at a multiple of 64 bytes.
 */
#pragma once

#include "proto/formats/format.h"

enum { BUNDLE_SIGNATURE_SIZE = 8 };

/* Only the parts' sizes are read. */
size_t bundle_size(const struct bytes *parts, int count);

/* Writes all but the parts, and says where each of them goes. */
void bundle_lay_out(const char *signature, const struct bytes *parts, int count, uint8_t *out,
                    uint8_t **places);

/* *count is the most parts that there may be, and becomes their number. */
bool bundle_open(const char *signature, struct bytes bundle, struct bytes *parts, int *count,
                 struct error *err);
