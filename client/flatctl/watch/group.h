/*
 * Files whose names differ only in a number before the ending, such as a_1.png and a_2.png, as the
 * frames of a stack. Their group is named a_%d.png, which no file can be: see name_escaped.
 */
#pragma once

#include "client/flatctl/watch/folder.h"

/* Puts groups in the place of the numbered files, in any order. On failure, clear the folder. */
bool group_frames(struct folder *folder, struct error *err);

/*
 * Whether it is one whole acquisition of so many frames, as far as its names and times can show.
 * `used` is a frame that has been in a stack before, or NULL.
 */
bool group_check(const struct watched_file *group, int frames, const struct watched_file *used,
                 double settle_s, struct error *err);
