/* Tells one of a stack's frames from a file that holds all of them. */
#pragma once

#include "proto/formats/format.h"

/* Whether it is a picture or an array with too few frames to be a stack by itself. */
bool is_lone_frame(struct bytes file);
