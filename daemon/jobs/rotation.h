/* What a rotation average leaves mixed. The part is turned on the bench between its maps. */
#pragma once

#include "daemon/jobs/placed_maps.h"

/* Turned back, the maps average to the part. As they are, they average to the bench's error. */
enum { OF_PART, OF_BENCH };
extern const char *const rotation_subjects[2];

/*
 * Doubts the terms in which the other stays in the mean, and gives their waves to a turn, as the
 * summary's `mixed_orders`. That is an empty object if the maps were hardly turned, and NULL when
 * memory runs out.
 */
json_t *rotation_mixed_json(const struct placed_maps *maps, const bool *rejected, int of,
                            struct warnings *warnings);

/* Whether turns of the other sense would be other turns. */
bool rotation_has_sense(const struct placed_maps *maps);
