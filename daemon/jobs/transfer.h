/* A whole calibration as one file, for other nodes: a bundle of its body and its files. */
#pragma once

#include "daemon/base/preconditions.h"
#include "daemon/maps/loader.h"

/* Also gives the calibration's checksum. NULL on failure. */
struct buffer *calibration_export(struct loader *loader, const char *name,
                                  char checksum[CHECKSUM_SIZE], struct error *err);

/* Storing the same again changes nothing. */
bool calibration_import(struct loader *loader, const char *name, struct bytes file,
                        struct preconditions preconditions, char checksum[CHECKSUM_SIZE],
                        struct error *err);
