/* The filters that choose stored results, for the history and for statistics. */
#pragma once

#include "proto/measurement/label_option.h"
#include "proto/measurement/measure_options.h"
#include "proto/options/timestamp.h"

/* Every bound is optional: empty, NaN, VERDICT_NONE or TIMESTAMP_UNSET. */
struct history_query {
    double after, before;   /* seqs, both excluded; with `after`, the oldest come first */
    long long since, until; /* of received_at; `until` is excluded */
    char labels[LABEL_COUNT][LABEL_MAX + 1], part_prefix[LABEL_MAX + 1];
    int verdict;  /* enum verdict */
    bool current; /* leaves out those that a re-analysis has replaced */
    int limit;
};

#define HISTORY_UNBOUNDED                                                                          \
    .after = NAN, .before = NAN, .since = TIMESTAMP_UNSET, .until = TIMESTAMP_UNSET,               \
    .verdict = VERDICT_NONE

#define LARGEST_SEQ 9e15

/*
 * Their rows in a table of options, for a struct that has a `query`. They begin with `source`, then
 * `after`, and then the other filters on labels, so that a table can take only the first few.
 */
enum { LABEL_FILTER_ROWS = LABEL_COUNT + 2 };
/* clang-format off */
#define LABEL_FILTER(type, name, kind, field, text) \
    {name, &(kind), offsetof(type, query.field), NULL, .max = LABEL_MAX, .help = (text)}
#define HISTORY_FILTERS(type) \
    LABEL_FILTER(type, "source", option_text, labels[LABEL_SOURCE], "Only this instrument's measurements"), \
    {"after", &option_number, offsetof(type, query.after), NULL, .min = 0, .max = LARGEST_SEQ, \
     .help = "Only those after this seq, oldest first"}, \
    LABEL_FILTER(type, "part", option_text, labels[LABEL_PART], "Only this part's"), \
    LABEL_FILTER(type, "part_prefix", option_text, part_prefix, "Only those of parts whose names begin with exactly this text"), \
    LABEL_FILTER(type, "lot", option_label, labels[LABEL_LOT], "Only this lot's"), \
    LABEL_FILTER(type, "operator", option_label, labels[LABEL_OPERATOR], "Only this operator's"), \
    LABEL_FILTER(type, "drawing", option_label, labels[LABEL_DRAWING], "Only those of parts made to this drawing"), \
    {"before", &option_number, offsetof(type, query.before), NULL, .min = 0, .max = LARGEST_SEQ, \
     .help = "Only those before this seq"}, \
    {"verdict", &option_keyword, offsetof(type, query.verdict), NULL, KEYWORDS(verdict_names), \
     .help = "Only those whose verdict had this outcome"}, \
    {"since", &option_timestamp, offsetof(type, query.since), NULL, \
     .help = "Only those received at this time or later"}, \
    {"until", &option_timestamp, offsetof(type, query.until), NULL, \
     .help = "Only those received before this time"}, \
    {"current", &option_boolean, offsetof(type, query.current), "false", \
     .help = "Leave out those that a re-analysis has replaced, and re-analyses that failed, as statistics always do"}
/* clang-format on */
