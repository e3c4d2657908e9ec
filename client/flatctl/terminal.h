/*
 * Escapes control characters in flatctl's output. Names come from files and from other clients, and
 * a terminal would obey the controls in them.
 */
#pragma once

#include <stdbool.h>

/*
 * From now on, stdout and stderr show each control character but a tab or a line feed as JSON
 * would, such as \u009b. False when memory runs out.
 */
bool terminal_escape_controls(void);

/* What follows on stdout is a file's content, so it goes unchanged unless to a terminal. */
void terminal_expect_data(void);
