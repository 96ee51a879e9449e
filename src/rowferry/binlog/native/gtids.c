#include "gtids.h"

#define LOGICAL_CLOCK_SIZE 17
#define HAS_ORIGINAL_TIME (UINT64_C(1) << 55)
#define MARIADB_STANDALONE 1
#define MARIADB_DOMAIN_SIZE 4
#define RUNS_TO_SEARCH 16 /* origins that can take turns without each transaction adding a run */

enum { FIELD_UUID = 1, FIELD_NUMBER, FIELD_TAG, FIELD_COMMITTED_AT = 6, FIELD_LENGTH = 8 };

static Problem check_number(const GtidEvent *read) {
    return read->gtid.first && read->gtid.first < INT64_MAX ? NULL : "has an impossible GTID";
}

Problem gtid_read_mysql(Cursor *event, GtidEvent *read) {
    take_bytes(event, 1); /* flags */
    Bytes uuid = take_bytes(event, sizeof read->gtid.origin);
    read->gtid.first = read->gtid.last = take_number(event, 8);
    if (event->left > LOGICAL_CLOCK_SIZE) { /* since MySQL 8.0 */
        take_bytes(event, LOGICAL_CLOCK_SIZE);
        uint64_t time = take_number(event, 7);
        if (time & HAS_ORIGINAL_TIME) take_bytes(event, 7);
        read->committed_at = time % HAS_ORIGINAL_TIME;
        read->length = take_packed(event);
    }
    if (event->overran) return CUT_SHORT;
    memcpy(read->gtid.origin, uuid.at, uuid.size);
    return read->is_anonymous ? NULL : check_number(read);
}

/* The first byte's trailing ones count the further bytes. */
static uint64_t take_varint(Cursor *event) {
    uint64_t first = take_number(event, 1);
    unsigned more = 0;
    while (first >> more & 1) more++;
    uint64_t rest = take_number(event, more);
    return more == 8 ? rest : (rest << 8 | first) >> (more + 1);
}

/* Numbered fields in rising order. Up to the last that is needed, all but two are plain integers. */
Problem gtid_read_tagged(Cursor *event, GtidEvent *read) {
    for (int i = 0; i < 3; i++) take_varint(event); /* the version, the size and the last field that matters */
    for (uint64_t field = 0; field < FIELD_LENGTH && !event->overran;) {
        field = take_varint(event);
        if (field == FIELD_UUID) {
            for (size_t i = 0; i < sizeof read->gtid.origin; i++) read->gtid.origin[i] = (uint8_t)take_varint(event);
            continue;
        }
        uint64_t value = take_varint(event);
        if (field == FIELD_NUMBER) read->gtid.first = read->gtid.last = value & 1 ? 0 : value >> 1; /* signed */
        if (field == FIELD_COMMITTED_AT) read->committed_at = value % HAS_ORIGINAL_TIME;
        if (field == FIELD_LENGTH) read->length = value;
        if (field == FIELD_TAG) {
            Bytes tag = take_bytes(event, value);
            if (tag.size > sizeof read->gtid.tag) return "has an impossible GTID";
            if (tag.size) memcpy(read->gtid.tag, tag.at, tag.size);
        }
    }
    return event->overran ? CUT_SHORT : check_number(read);
}

Problem gtid_read_mariadb(Cursor *event, uint32_t server_id, GtidEvent *read) {
    read->is_mariadb = true;
    read->gtid.first = read->gtid.last = take_number(event, 8);
    Bytes domain = take_bytes(event, MARIADB_DOMAIN_SIZE);
    read->has_begun = !(take_number(event, 1) & MARIADB_STANDALONE);
    if (event->overran) return CUT_SHORT;
    memcpy(read->gtid.origin, domain.at, domain.size);
    for (size_t i = 0; i < sizeof server_id; i++) read->gtid.origin[domain.size + i] = (uint8_t)(server_id >> 8 * i);
    return NULL;
}

Problem gtids_add(Gtids *gtids, const GtidEvent *finished) {
    if (finished->is_anonymous && gtids->are_known) {
        gtids->are_known = false;
        gtids_clear(gtids);
    }
    if (!gtids->are_known) return NULL;
    const GtidRun *gtid = &finished->gtid;
    GtidRun *runs = (GtidRun *)gtids->runs.data;
    size_t count = gtids->runs.size / sizeof(GtidRun);
    for (size_t back = 1; back <= count && back <= RUNS_TO_SEARCH; back++) {
        GtidRun *run = &runs[count - back];
        if (finished->is_mariadb) { /* only a domain's latest counts */
            if (memcmp(run->origin, gtid->origin, MARIADB_DOMAIN_SIZE)) continue;
            *run = *gtid;
            return NULL;
        }
        if (run->last + 1 == gtid->first && !memcmp(run, gtid, offsetof(GtidRun, first))) {
            run->last++;
            return NULL;
        }
    }
    return buffer_append(&gtids->runs, gtid, sizeof *gtid) ? NULL : NO_MEMORY;
}

Problem gtids_learn(Gtids *gtids, Bytes previous) {
    if (gtids->are_known) return NULL;
    if (!previous.size) return CUT_SHORT;
    gtids->are_known = true;
    return buffer_append(&gtids->previous, previous.at, previous.size) ? NULL : NO_MEMORY;
}

void gtids_clear(Gtids *gtids) {
    buffer_free(&gtids->previous);
    buffer_free(&gtids->runs);
}
