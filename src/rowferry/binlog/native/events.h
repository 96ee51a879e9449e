/* What each event means for the transaction that it is in. decoder.c has checked it, and knows where it is. */
#ifndef ROWFERRY_EVENTS_H
#define ROWFERRY_EVENTS_H

#include "decoder.h"

enum {
    QUERY_EVENT = 2,
    STOP_EVENT = 3,
    ROTATE_EVENT = 4,
    INTVAR_EVENT = 5,
    APPEND_BLOCK_EVENT = 9,
    DELETE_FILE_EVENT = 11,
    RAND_EVENT = 13,
    USER_VAR_EVENT = 14,
    FORMAT_DESCRIPTION_EVENT = 15,
    XID_EVENT = 16,
    BEGIN_LOAD_QUERY_EVENT = 17,
    EXECUTE_LOAD_QUERY_EVENT = 18,
    TABLE_MAP_EVENT = 19,
    ROWS_V1_EVENTS = 23, /* three of them, in the order of RowsKind; likewise below */
    INCIDENT_EVENT = 26,
    HEARTBEAT_EVENT = 27,
    /* MySQL's */
    ROWS_QUERY_EVENT = 29,
    ROWS_V2_EVENTS = 30,
    GTID_EVENT = 33,
    ANONYMOUS_GTID_EVENT = 34,
    PREVIOUS_GTIDS_EVENT = 35,
    TRANSACTION_CONTEXT_EVENT = 36,
    VIEW_CHANGE_EVENT = 37,
    XA_PREPARE_EVENT = 38,
    PARTIAL_UPDATE_EVENT = 39,
    TRANSACTION_PAYLOAD_EVENT = 40,
    TAGGED_GTID_EVENT = 42,
    /* MariaDB's */
    ANNOTATE_ROWS_EVENT = 160,
    CHECKPOINT_EVENT = 161,
    MARIADB_GTID_EVENT = 162,
    GTID_LIST_EVENT = 163,
    START_ENCRYPTION_EVENT = 164,
    COMPRESSED_QUERY_EVENT = 165,
    COMPRESSED_ROWS_V1_EVENTS = 166,
    COMPRESSED_ROWS_V2_EVENTS = 169,
};

typedef struct {
    uint32_t timestamp, server_id, size, end_offset;
    uint16_t flags;
    uint8_t type;
    Cursor body;
} Event;

extern const char OUTSIDE_TRANSACTION[];

static inline Event event_of(Bytes bytes) {
    Event event = {.body = cursor_over(bytes)};
    event.timestamp = (uint32_t)take_number(&event.body, 4);
    event.type = (uint8_t)take_number(&event.body, 1);
    event.server_id = (uint32_t)take_number(&event.body, 4);
    event.size = (uint32_t)take_number(&event.body, 4);
    event.end_offset = (uint32_t)take_number(&event.body, 4);
    event.flags = (uint16_t)take_number(&event.body, 2);
    return event;
}

Problem event_apply(Decoder *decoder, Event *event);

/* Voids the open transaction, if there is one: the server stopped while it wrote it. */
Problem transaction_break_off(Decoder *decoder);

#endif
