/* Request bodies that are compressed, or are forms. */
#pragma once

#include "daemon/api/request.h"

/* Whether the request's headers say that its body may be gzip, or a form. */
bool body_is_wrapped(const struct request *request);

/* Refuses a Content-Encoding that cannot be undone. */
bool body_check_encoding(const struct request *request, struct error *err);

/* Replaces the body with what it holds. A form's files become a stack, and its fields options. */
bool body_unwrap(struct request *request, struct error *err);
