/* Decodes a dump of the binary log into chunks. Nothing here uses Python, or knows where the events come from. */
#ifndef ROWFERRY_DECODER_H
#define ROWFERRY_DECODER_H

#include "gtids.h"
#include "rows.h"

#define HEADER_SIZE 19
#define MAX_FILE_NAME 512

typedef enum {
    GOING_ON,
    CHUNK_FULL,
    GOAL_REACHED,
    DUMP_ENDED,
    DUMP_FAILED,    /* the connection has the error */
    MISPLACED,      /* no transaction begins at the start */
    OTHER_FILE,     /* the first file was not created when the goal says */
    EVENT_REFUSED,  /* see the decoder's `problem` */
} Outcome;

/* What the decoder needs from outside. */
typedef struct {
    void *context;
    /* Gives GOING_ON and an event, which lasts until the next call, or else DUMP_ENDED or DUMP_FAILED. */
    Outcome (*next_event)(void *context, Bytes *event);
    /* Begins to decompress part of the latest event, with "zstd", "zlib" or "deflate". */
    bool (*open_compressed)(void *context, const char *codec, Bytes compressed);
    /* Gives the number of bytes written: 0 at the end, or -1 on failure. */
    ptrdiff_t (*decompress)(void *context, uint8_t *into, size_t room);
} Host;

typedef struct {
    uint64_t file_number, offset; /* where to stop */
    bool is_one_transaction;      /* stop after the first instead */
    bool is_by_gtid;              /* the server leaves transactions out */
    int64_t file_created;         /* of the first file, or -1 for any */
    bool knows_gtids, may_learn_gtids;
    /* Microseconds since 1970: the time of the transaction before the first, or 0; and the latest that a commit can
       have by the server's clock, and by ours. */
    uint64_t clock, latest_by_server, latest_by_us;
} Goal;

typedef struct {
    uint8_t name[MAX_FILE_NAME];
    size_t name_size;
    uint64_t number, offset;
} LogFile;

typedef struct {
    Goal goal;
    LogFile file, next_file; /* the offset of `file` is that of the next event */
    uint32_t file_created;
    uint64_t boundary; /* the latest offset in `file` that is between transactions */
    uint64_t event_offset;
    bool has_checksums;
    bool has_read_event, has_read_transaction; /* of the log itself, not made up for this dump */
    enum { BETWEEN_TRANSACTIONS, AFTER_GTID, AFTER_BEGIN } stage;
    GtidEvent gtid;
    bool is_in_payload;
    uint64_t payload_left; /* decompressed bytes not yet decoded */
    size_t inflated_read;
    Problem problem;
} Progress;

typedef struct {
    Host host;
    Tables *tables;
    Progress progress;
    Chunk chunk;
    Gtids gtids;
    Buffer inflated, inflated_value;
    Images images;
} Decoder;

/* Returns NULL if the description of the tables is invalid, or memory ran out. */
Decoder *decoder_new(Host host, Bytes description);
void decoder_free(Decoder *decoder);

/* Forgets the last dump, and expects the first event of a new one. */
void decoder_begin(Decoder *decoder, Goal goal);

/* Decodes until there is a reason to stop. Only CHUNK_FULL allows another call, after decoder_clear. */
Outcome decoder_fill(Decoder *decoder, size_t chunk_size);
void decoder_clear(Decoder *decoder);

#endif
