#include "proto/options/timestamp.h"

#include <ctype.h>
#include <string.h>

long long timestamp_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

char *timestamp_text(long long ms, char text[TIMESTAMP_SIZE])
{
    struct tm utc;
    time_t seconds = ms / 1000;
    size_t used = strftime(text, TIMESTAMP_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    snprintf(text + used, TIMESTAMP_SIZE - used, ".%03lldZ", ms % 1000);
    return text;
}

/* The time of day and its zone, as milliseconds after midnight UTC. */
static bool parse_clock(const char *text, long long *ms)
{
    struct tm clock = {0}, zone = {0};
    if (!strchr("Tt ", *text) || !(text = strptime(text + 1, "%H:%M:%S", &clock)))
        return false;
    *ms = ((clock.tm_hour * 60LL + clock.tm_min) * 60 + clock.tm_sec) * 1000;
    if (*text == '.')
        for (int place = 100; isdigit((unsigned char)*++text); place /= 10)
            *ms += place * (*text - '0');
    if (names_equal(text, "Z"))
        return true;
    /* A query turns '+' into a space. */
    const char *end = *text && strchr("+- ", *text) ? strptime(text + 1, "%H:%M", &zone) : NULL;
    *ms += (zone.tm_hour * 60LL + zone.tm_min) * (*text == '-' ? 60000 : -60000);
    return end && !*end;
}

static bool parse(const struct option_def *option, const char *text, void *field)
{
    (void)option;
    struct tm date = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &date);
    int day = date.tm_mday;
    long long midnight = timegm(&date) * 1000LL, clock = 0;
    /* timegm rolls 30 February over into March. */
    if (!rest || rest != text + strlen("2026-01-05") || date.tm_mday != day ||
        (*rest && !parse_clock(rest, &clock)))
        return false;
    *(long long *)field = midnight + clock;
    return true;
}

static json_t *to_json(const struct option_def *option, const void *field)
{
    (void)option;
    char text[TIMESTAMP_SIZE];
    return json_string(timestamp_text(*(const long long *)field, text));
}

const struct option_type option_timestamp = {
    parse, to_json,
    .values = "a UTC date such as 2026-01-05, or a time with its zone such as 2026-01-05T09:30:00Z",
    UNSET_AS(long long, TIMESTAMP_UNSET)};
