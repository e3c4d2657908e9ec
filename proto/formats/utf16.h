/* Text as Excel's "Unicode Text" and PowerShell's > write it. */
#pragma once

#include "proto/formats/format.h"

/* By its byte-order mark, or by beginning with ASCII in every other byte. */
bool is_utf16(struct bytes bytes);

/* Replaces it with a byte for each character. Beyond ASCII, only micro and minus mean anything. */
bool utf16_narrow(struct reader *reader, struct bytes *bytes, struct error *err);
