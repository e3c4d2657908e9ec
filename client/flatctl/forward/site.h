/* The site's history in PostgreSQL. schema-1.sql has its tables and the rules for adding a page. */
#pragma once

#include "client/flatctl/forward/postgres.h"

/* How far one node's store has been read. */
struct site_place {
    const char *node, *store;
    long long last_seq, last_deletion;
};

/* The node's JSON, as it came. */
struct site_page {
    const char *results;   /* after the place */
    const char *witness;   /* the newest result up to the place */
    const char *deletions; /* from the place's last one on */
};

enum page_outcome { PAGE_CAUGHT_UP, PAGE_MORE, PAGE_MOVED, PAGE_OTHER_STORE, PAGE_ROLLED_BACK };

struct page_receipt {
    enum page_outcome outcome;
    long long added, set_aside, gone;
};

/* Connects, and makes or upgrades the schema. */
bool site_open(struct postgres *site, struct error *err);

/* Sets last_seq and last_deletion, which are 0 for a store that is new to the site. */
bool site_find_place(struct postgres *site, struct site_place *place, struct error *err);

/* Has the store read again from its start, unless the place has moved since it was found. */
bool site_rewind(struct postgres *site, const struct site_place *place, struct error *err);

/* Takes the page and moves the place, both or neither. */
bool site_add_page(struct postgres *site, const struct site_place *place, struct site_page page,
                   struct page_receipt *receipt, struct error *err);
