/* The formats that flatd recognises, and does not read. */
#pragma once

#include "proto/formats/format.h"

/* Refuses a file in one of them by that name, and says what to send in its place. */
bool foreign_check(struct bytes bytes, struct error *err);
