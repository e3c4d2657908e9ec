#include "daemon/base/log.h"

#include "proto/base/text.h"

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

enum { LINE_SIZE = 4 * MESSAGE_SIZE };

/* systemd names the stream that it connected, so that a redirection can be told from it. */
static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char ours[48];
    if (!stream || fstat(STDERR_FILENO, &status) != 0)
        return false;
    snprintf(ours, sizeof ours, "%llu:%llu", (unsigned long long)status.st_dev,
             (unsigned long long)status.st_ino);
    return strcmp(stream, ours) == 0;
}

/* The fields end at the first that is NULL. */
static void emit(char *line, int priority, const char *code, const char *id, const char *source)
{
    for (char *c = line; *c; c++)
        if (text_is_c1_control(c[0], c[1]))
            c[0] = c[1] = '?';
        else if (iscntrl((unsigned char)*c))
            *c = '?';
    if (!stderr_is_journal() ||
        sd_journal_send("MESSAGE=%s", line, "PRIORITY=%d", priority, "SYSLOG_IDENTIFIER=flatd",
                        code ? "FLATD_CODE=%s" : NULL, code, id ? "FLATD_ID=%s" : NULL, id,
                        source ? "FLATD_SOURCE=%s" : NULL, source, NULL) < 0)
        fprintf(stderr, "flatd: %s\n", line);
}

void log_line(const char *format, ...)
{
    char line[LINE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    emit(line, LOG_INFO, NULL, NULL, NULL);
}

void log_problem(const struct error *err, const char *context, const char *id, const char *source)
{
    char line[LINE_SIZE];
    snprintf(line, sizeof line, "%s%s%s%s%s", id ? id : "", id ? " " : "", context,
             *context ? ": " : "", err->message);
    emit(line, LOG_ERR, error_codes[err->code].code, id, source);
}
