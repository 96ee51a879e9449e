/* Asks for a dump and reads its events, on a connection of the client library that mysqlclient loaded. */
#ifndef ROWFERRY_TRANSPORT_H
#define ROWFERRY_TRANSPORT_H

#include "decoder.h"

typedef struct {
    Bytes file;
    uint32_t offset;
    Bytes gtids; /* MySQL's encoding of the transactions to leave out; empty for a dump by file and offset */
} DumpRequest;

/* `library` is from dlopen. */
void transport_bind(void *library);

/* Whether the library is MariaDB's or Oracle's, and the connection is laid out as expected. */
bool transport_supports(void *connection);

/* Returns false if the connection has an error, or memory ran out. */
bool transport_request(void *connection, DumpRequest request);
Outcome transport_next_event(void *connection, Bytes *event);

#endif
