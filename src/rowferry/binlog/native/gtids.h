/* Reads the event that begins a transaction, and keeps the GTIDs of those that have finished. See gtids.py. */
#ifndef ROWFERRY_GTIDS_H
#define ROWFERRY_GTIDS_H

#include "buffer.h"
#include "cursor.h"

/* Transactions `first` to `last` of one origin: a MySQL server's UUID and a tag, or a MariaDB domain and server id. */
typedef struct {
    uint8_t origin[16];
    uint8_t tag[32]; /* padded with zeros */
    uint64_t first, last;
} GtidRun;

typedef struct {
    GtidRun gtid;
    bool is_anonymous, is_mariadb;
    bool has_begun;        /* it stands for BEGIN too */
    uint64_t committed_at; /* microseconds since 1970, or 0 */
    uint64_t length;       /* of the whole transaction in the log, or 0 */
} GtidEvent;

typedef struct {
    bool are_known;
    Buffer previous; /* the set at a file's start, if that has just made them known */
    Buffer runs;     /* GtidRuns since then, or since gtids_clear */
} Gtids;

Problem gtid_read_mysql(Cursor *event, GtidEvent *read);
Problem gtid_read_tagged(Cursor *event, GtidEvent *read);
Problem gtid_read_mariadb(Cursor *event, uint32_t server_id, GtidEvent *read);

Problem gtids_add(Gtids *gtids, const GtidEvent *finished);
Problem gtids_learn(Gtids *gtids, Bytes previous);
void gtids_clear(Gtids *gtids);

#endif
