/* Times as milliseconds since 1970, and as RFC 3339 text. */
#pragma once

#include "proto/options/option.h"

#include <stdint.h>

enum { TIMESTAMP_SIZE = 48 };
#define TIMESTAMP_UNSET INT64_MIN

long long timestamp_now(void);

/* In UTC. Returns `text`. */
char *timestamp_text(long long ms, char text[TIMESTAMP_SIZE]);

/* long long; TIMESTAMP_UNSET. Takes a date, meaning midnight UTC, or a time with its zone. */
extern const struct option_type option_timestamp;
