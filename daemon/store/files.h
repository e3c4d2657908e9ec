/* Files and folders that must survive a loss of power. Each of these sets errno when it fails. */
#pragma once

#include "proto/formats/format.h"

/* Makes the folder, and any above it that are missing, durably. Returns it open, or -1. */
int folder_make(int base, const char *path);

/* Syncs the file and the folder's entry for it. On failure, leaves no file. */
bool file_write(int folder, const char *name, struct bytes content);

/* Calls visit(name, context) for each entry. */
bool folder_visit(int folder, void (*visit)(const char *name, void *context), void *context);

/* Accepts -1, and leaves errno alone. */
void close_quietly(int descriptor);
