/* The libraries' headers are not used, so that one wheel serves both. */
#define _GNU_SOURCE
#include "transport.h"

#include <dlfcn.h>

#define NON_BLOCKING 1
#define DUMP_COMMAND 18
#define DUMP_BY_GTID_COMMAND 30
#define OK_PACKET 0
#define END_PACKET 0xFE

/* MariaDB's library has no public call that sends any command, or that gives a packet's bytes. These are the offsets
 * of `methods` and `net.read_pos` in its MYSQL, which the ABI of libmariadb.so.3 fixes on 64-bit systems. */
#define MARIADB_METHODS_OFFSET 1232
#define MARIADB_PACKET_OFFSET 32
#define MARIADB_READ_FAILED UINT32_MAX

typedef struct {
    void *connect, *close;
    int (*send_command)(void *connection, int command, const char *body, size_t size, char skips_reply, void *unused);
} MariadbMethods;

/* Oracle's MYSQL_RPL. */
#define ORACLE_BY_GTID (1 << 16)

typedef struct {
    size_t file_size;
    const char *file;
    uint64_t offset;
    unsigned server_id, flags;
    size_t gtids_size;
    void *write_gtids;
    const void *gtids;
    unsigned long packet_size;
    const uint8_t *packet;
} OracleDump;

static unsigned long (*mariadb_read_packet)(void *);
static int (*oracle_open)(void *, OracleDump *), (*oracle_fetch)(void *, OracleDump *);

void transport_bind(void *library) {
    oracle_open = (int (*)(void *, OracleDump *))dlsym(library, "mysql_binlog_open");
    oracle_fetch = (int (*)(void *, OracleDump *))dlsym(library, "mysql_binlog_fetch");
    if (dlsym(library, "mariadb_get_infov"))
        mariadb_read_packet = (unsigned long (*)(void *))dlsym(library, "mysql_net_read_packet");
}

static void *pointer_at(void *connection, size_t offset) { return *(void **)((char *)connection + offset); }

static bool is_in_mariadb_library(void *address) {
    Dl_info known, found;
    return dladdr((void *)mariadb_read_packet, &known) && dladdr(address, &found) && found.dli_fbase == known.dli_fbase;
}

bool transport_supports(void *connection) {
    if (!mariadb_read_packet) return oracle_open && oracle_fetch;
    if (sizeof(void *) != 8) return false;
    MariadbMethods *methods = pointer_at(connection, MARIADB_METHODS_OFFSET);
    return is_in_mariadb_library(methods) && is_in_mariadb_library(methods->connect) &&
           is_in_mariadb_library(methods->close) && is_in_mariadb_library((void *)methods->send_command);
}

static bool append_number(Buffer *body, uint64_t number, size_t size) {
    uint8_t bytes[8];
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)(number >> 8 * i);
    return buffer_append(body, bytes, size);
}

/* The server id is 0, which clashes with no replica and no other reader. */
static bool request_from_mariadb_library(void *connection, DumpRequest request) {
    Buffer body = {0};
    bool is_sent;
    if (request.gtids.size)
        is_sent = append_number(&body, NON_BLOCKING, 2) && append_number(&body, 0, 4) &&
                  append_number(&body, 0, 4) /* no file name */ && append_number(&body, request.offset, 8) &&
                  append_number(&body, request.gtids.size, 4) &&
                  buffer_append(&body, request.gtids.at, request.gtids.size);
    else
        is_sent = append_number(&body, request.offset, 4) && append_number(&body, NON_BLOCKING, 2) &&
                  append_number(&body, 0, 4) && buffer_append(&body, request.file.at, request.file.size);
    MariadbMethods *methods = pointer_at(connection, MARIADB_METHODS_OFFSET);
    int command = request.gtids.size ? DUMP_BY_GTID_COMMAND : DUMP_COMMAND;
    is_sent = is_sent && !methods->send_command(connection, command, (char *)body.data, body.size, true, NULL);
    buffer_free(&body);
    return is_sent;
}

bool transport_request(void *connection, DumpRequest request) {
    if (mariadb_read_packet) return request_from_mariadb_library(connection, request);
    OracleDump dump = {
        .file_size = request.file.size,
        .file = request.file.size ? (const char *)request.file.at : "",
        .offset = request.offset,
        .flags = NON_BLOCKING | (request.gtids.size ? ORACLE_BY_GTID : 0),
        .gtids_size = request.gtids.size,
        .gtids = request.gtids.at,
    };
    return !oracle_open(connection, &dump);
}

Outcome transport_next_event(void *connection, Bytes *event) {
    Bytes packet;
    if (mariadb_read_packet) {
        packet.size = mariadb_read_packet(connection);
        if ((uint32_t)packet.size == MARIADB_READ_FAILED) return DUMP_FAILED;
        packet.at = pointer_at(connection, MARIADB_PACKET_OFFSET);
    } else {
        OracleDump dump = {0};
        if (oracle_fetch(connection, &dump)) return DUMP_FAILED;
        packet = (Bytes){dump.packet, dump.packet_size};
    }
    if (!packet.size || (packet.at[0] == END_PACKET && packet.size < HEADER_SIZE)) return DUMP_ENDED;
    /* Any other first byte is damage, and the decoder refuses an empty event. */
    *event = (Bytes){packet.at + 1, packet.at[0] == OK_PACKET ? packet.size - 1 : 0};
    return GOING_ON;
}
