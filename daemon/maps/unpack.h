/* Lends the formats the pool's memory and the decoder's processes. */
#pragma once

#include "daemon/api/request.h"

/*
 * input_describe, for a file that is in the pool. *samples is NULL if they lie within it; else the
 * caller releases that buffer when it has done with the input.
 */
bool unpack_frame(struct service *service, struct bytes file, const struct input_options *options,
                  struct input *input, struct warnings *warnings, struct buffer **samples,
                  struct error *err);

/* Whether the request's headers say that its body may be gzip, or a form. */
bool body_is_wrapped(const struct request *request);

/* Refuses a Content-Encoding that cannot be undone. */
bool body_check_encoding(const struct request *request, struct error *err);

/* Replaces the body with what it holds. A form's other fields become options. */
bool body_unwrap(struct request *request, struct error *err);
