/* Feeds the decoder damaged copies of real dumps. test_fuzz.py builds it with the sanitizers, and makes the corpus.
 *
 * Usage: fuzz CORPUS SEED ITERATIONS
 * The corpus is the tables' description, and then dumps. A dump is its events, with no checksums and with compressed
 * parts stored plain, and then an empty one. Each of these follows its size, in four bytes.
 */
#include <assert.h>
#include <stdio.h>

#include "crc32.h"
#include "events.h"

static Printed print_exact_copy(const ColumnFormat *, LoggedType, const uint8_t *, size_t, Buffer *);
#define print_value print_exact_copy
#include "rows.c"
#undef print_value

#define MAX_DUMPS 256
#define MAX_EVENTS 256
#define MAX_PROBLEMS 64
#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct {
    Bytes events[MAX_EVENTS];
    size_t count;
} Dump;

static Dump corpus[MAX_DUMPS], dump;
static size_t dump_count, next_event_index, values_printed;
static uint64_t state;
static bool is_damaging, has_checksums;
static uint32_t offset;
static int damage_counts[MAX_EVENTS];
static uint8_t *sent;
static Cursor compressed;

static size_t below(size_t limit) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return limit ? (size_t)(state >> 33) % limit : 0;
}

/* With no room to spare, so that the sanitizer sees a read just past the end. */
static uint8_t *exact_copy(const uint8_t *bytes, size_t size) {
    uint8_t *copy = malloc(size);
    return size ? memcpy(copy, bytes, size) : copy;
}

static void put_number(uint8_t *at, uint32_t number) {
    for (int i = 0; i < 4; i++) at[i] = (uint8_t)(number >> 8 * i);
}

static void overwrite(uint8_t *bytes, size_t size) {
    static const uint8_t edges[] = {0, 1, 2, 4, 8, 0x7F, 0x80, 0xF5, 0xFB, 0xFC, 0xFD, 0xFE, 0xFF};
    if (!size) return;
    size_t at = below(below(2) && size > 48 ? 48 : size); /* lengths and counts come first */
    switch (below(5)) {
    case 0: bytes[at] ^= (uint8_t)(1 << below(8)); break;
    case 1: bytes[at] += (uint8_t)(below(9) - 4); break;
    case 2: bytes[at] = (uint8_t)below(256); break;
    case 3: bytes[at] = edges[below(COUNT(edges))]; break;
    default: memset(bytes + at, below(2) ? 0xFF : 0, 1 + below(size - at < 8 ? size - at : 8));
    }
}

static Bytes any_event(void) {
    const Dump *other = &corpus[below(dump_count)];
    return other->events[below(other->count)];
}

static void damage(Buffer *event) {
    static const uint8_t types[] = {2, 4, 15, 18, 19, 23, 24, 25, 26, 27, 30, 31, 33, 34, 35, 38, 39, 40, 42, 162, 163,
                                    165, 166, 170};
    size_t body_size = event->size - HEADER_SIZE, at = HEADER_SIZE + below(body_size), span = below(event->size - at);
    Bytes other = any_event();
    switch (below(16)) {
    case 0: event->size = at; break;
    case 1: event->size -= below(body_size < 8 ? body_size : 8); break;
    case 2:
        memmove(event->data + at, event->data + at + span, event->size - at - span);
        event->size -= span;
        break;
    case 3:
        event->size = at;
        span = below(other.size);
        buffer_append(event, other.at + span, other.size - span);
        break;
    case 4: event->data[4] = types[below(COUNT(types))]; break;
    default: overwrite(event->data + HEADER_SIZE, body_size);
    }
}

/* Damages the event, and then mends its size, offset and checksum, or the damage would get no further than those. */
static Outcome next_event(void *context, Bytes *bytes) {
    if (next_event_index == dump.count) return DUMP_ENDED;
    Bytes original = dump.events[next_event_index];
    Buffer event = {0};
    buffer_append(&event, original.at, original.size);
    Event header = event_of(original);
    bool is_format = header.type == FORMAT_DESCRIPTION_EVENT, has_checksum = has_checksums || is_format;
    if (is_format) event.data[event.size - 1] = has_checksums = is_damaging && !below(8);
    for (int i = damage_counts[next_event_index++]; i; i--) damage(&event);

    uint32_t size = (uint32_t)event.size + (has_checksum ? 4 : 0);
    put_number(event.data + 9, size);
    if (header.end_offset)
        put_number(event.data + 13, offset += size);
    else if (header.type == ROTATE_EVENT)
        offset = (uint32_t)take_number(&header.body, 8);
    uint8_t checksum[4];
    put_number(checksum, has_checksums || is_format ? crc32_of(event.data, event.size) : 0);
    buffer_append(&event, checksum, size - event.size);
    if (is_damaging && !below(200)) overwrite(event.data, HEADER_SIZE);
    if (is_damaging && !below(1000)) event.size = below(event.size);

    free(sent);
    *bytes = (Bytes){sent = exact_copy(event.data, event.size), event.size};
    buffer_free(&event);
    return GOING_ON;
}

static bool open_compressed(void *context, const char *codec, Bytes plain) {
    compressed = cursor_over(plain);
    return true;
}

static ptrdiff_t decompress(void *context, uint8_t *into, size_t room) {
    size_t most = room < compressed.left ? room : compressed.left;
    Bytes block = take_bytes(&compressed, most ? 1 + below(most) : 0);
    if (block.size) memcpy(into, block.at, block.size);
    return (ptrdiff_t)block.size;
}

/* Into a buffer that is nearly or wholly full, so that the sanitizer sees a write beyond what was reserved. */
static void print_into_little_room(const ColumnFormat *format, LoggedType logged, const uint8_t *at, size_t size) {
    size_t room = below(below(2) ? 48 : 4 * size + 1);
    Buffer out = {malloc(room + 1), 1, room + 1};
    assert(print_value(format, logged, at, size, &out) == PRINTED || out.size == 1);
    buffer_free(&out);
}

/* Also prints a damaged copy, since most damage to an event stops the decoder before it gets to a value. */
static Printed print_exact_copy(const ColumnFormat *format, LoggedType logged, const uint8_t *at, size_t size,
                                Buffer *out) {
    uint8_t *value = exact_copy(at, size);
    Printed printed = print_value(format, logged, value, size, out);
    values_printed++;
    if (is_damaging && !below(2)) {
        for (size_t i = 1 + below(3); i; i--) overwrite(value, size);
        ptrdiff_t new_size = value_size(logged, value, size);
        if (new_size >= 0) {
            uint8_t *damaged = exact_copy(value, (size_t)new_size);
            print_into_little_room(format, logged, damaged, (size_t)new_size);
            free(damaged);
        }
    }
    free(value);
    return printed;
}

/* Arrow trusts these buffers without a check. */
static void check_chunk(const Chunk *chunk) {
    for (const Changes *changes = chunk->changes; changes; changes = changes->next) {
        for (size_t row = 1; row < changes->count; row++) assert(changes->sequence[row - 1] < changes->sequence[row]);
        for (const TextColumn *column = changes->columns; column < changes->columns + changes->width; column++) {
            assert(!column->offsets[0] && (size_t)column->offsets[changes->count] == column->data.size);
            for (size_t row = 0; row < changes->count; row++) assert(column->offsets[row] <= column->offsets[row + 1]);
        }
    }
}

static Outcome decode(Decoder *decoder) {
    next_event_index = 0;
    has_checksums = true;
    decoder_begin(decoder, (Goal){UINT64_MAX, UINT64_MAX, is_damaging && !below(16), !below(4), -1, below(2), true,
                                  below(2), below(2) ? 0 : UINT64_MAX, UINT64_MAX / 2});
    Outcome outcome;
    do {
        outcome = decoder_fill(decoder, below(4) ? 1 << 20 : 1);
        check_chunk(&decoder->chunk);
        decoder_clear(decoder);
    } while (outcome == CHUNK_FULL);
    return outcome;
}

static void choose_damaged_dump(void) {
    dump = corpus[below(dump_count)];
    memset(damage_counts, 0, sizeof damage_counts);
    for (size_t i = 1 + below(3); i; i--) {
        /* Mostly to the larger of two events, and seldom to the two with which every dump begins. */
        size_t first = below(16) ? 2 : 0, one = first + below(dump.count - first);
        size_t other = first + below(dump.count - first);
        if (!below(12))
            dump.events[one] = below(2) ? any_event() : dump.events[other];
        else
            damage_counts[below(2) && dump.events[other].size > dump.events[one].size ? other : one]++;
    }
}

static Bytes take_part(Cursor *file) { return take_bytes(file, take_number(file, 4)); }

int main(int count, char **arguments) {
    static uint8_t contents[16 << 20];
    assert(count == 4);
    FILE *stream = fopen(arguments[1], "rb");
    Cursor file = {contents, fread(contents, 1, sizeof contents, stream), false};
    fclose(stream);
    state = strtoull(arguments[2], NULL, 10);
    crc32_prepare();
    Decoder *decoder = decoder_new((Host){NULL, next_event, open_compressed, decompress}, take_part(&file));
    assert(decoder);
    while (file.left) {
        for (dump.count = 0; (dump.events[dump.count] = take_part(&file)).size;) assert(++dump.count < MAX_EVENTS);
        assert(dump.count > 2 && dump_count < MAX_DUMPS && decode(decoder) == DUMP_ENDED);
        corpus[dump_count++] = dump;
    }

    Problem problems[MAX_PROBLEMS] = {0};
    is_damaging = true;
    for (uint64_t left = strtoull(arguments[3], NULL, 10); left; left--) {
        choose_damaged_dump();
        if (decode(decoder) != EVENT_REFUSED) continue;
        Problem *known = problems;
        while (*known && strcmp(*known, decoder->progress.problem)) known++;
        if (!*known) puts(*known = decoder->progress.problem);
    }
    printf("%zu values printed\n", values_printed);
    decoder_free(decoder);
    free(sent);
    return 0;
}
