/* SHA-256 digests, as bytes or as hexadecimal text. */
#pragma once

#include "proto/measurement/result.h"

enum { DIGEST_SIZE = 32 };

bool digest(struct bytes content, uint8_t sum[DIGEST_SIZE], struct error *err);
bool digest_text(struct bytes content, char text[CHECKSUM_SIZE], struct error *err);
