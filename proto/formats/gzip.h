/* gzip, as a file's wrapping or as a body's Content-Encoding. */
#pragma once

#include "proto/formats/format.h"

bool is_gzip(struct bytes bytes);

/* Replaces the bytes with their content. Takes memory once, and no more than that needs. */
bool gzip_inflate(struct reader *reader, struct bytes *bytes, struct error *err);
