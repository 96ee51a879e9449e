#include "compressed.h"

#define BLOCK_SIZE (256 << 10)
#define MAX_EVENT_SIZE ((1 << 30) + (1 << 20)) /* the largest max_allowed_packet, and room for headers */
#define ZLIB_MARK 0x80
#define ZSTD_CODEC 0
/* The first byte of a column's value has the method, this flag, and the number of bytes that give its size. */
#define METHOD_BITS 0xF0
#define NO_WRAPPER_FLAG 0x08
#define SIZE_BYTES_BITS 0x07

enum { END_FIELD, PAYLOAD_SIZE_FIELD, CODEC_FIELD, INFLATED_SIZE_FIELD };

static const char NOT_INFLATED[] = "cannot be decompressed to the size that it declares";

static Problem open_compressed(Decoder *decoder, const char *codec, Bytes compressed) {
    decoder->inflated.size = decoder->progress.inflated_read = 0;
    return decoder->host.open_compressed(decoder->host.context, codec, compressed) ? NULL : NOT_INFLATED;
}

/* Decompresses until `size` unread bytes are at hand, of `left` in all. A false size costs no memory. */
static Problem inflate(Decoder *decoder, size_t size, uint64_t left) {
    Buffer *inflated = &decoder->inflated;
    size_t *read = &decoder->progress.inflated_read;
    if (size > left || size > MAX_EVENT_SIZE) return NOT_INFLATED;
    if (inflated->size - *read >= size) return NULL;
    if (*read) memmove(inflated->data, inflated->data + *read, inflated->size -= *read);
    *read = 0;
    while (inflated->size < size) {
        size_t room = left - inflated->size < BLOCK_SIZE ? (size_t)(left - inflated->size) : BLOCK_SIZE;
        if (!buffer_reserve(inflated, room)) return NO_MEMORY;
        ptrdiff_t written = decoder->host.decompress(decoder->host.context, inflated->data + inflated->size, room);
        if (written <= 0) return NOT_INFLATED;
        inflated->size += (size_t)written;
    }
    return NULL;
}

static Problem expect_end(Decoder *decoder) {
    uint8_t more;
    return decoder->host.decompress(decoder->host.context, &more, 1) ? NOT_INFLATED : NULL;
}

Problem inflate_field(Decoder *decoder, Bytes *field) {
    Cursor cursor = cursor_over(*field);
    uint64_t size = 0, size_bytes = take_number(&cursor, 1) ^ ZLIB_MARK;
    if (size_bytes < 1 || size_bytes > 4 || decoder->progress.is_in_payload) return "has an unknown compression";
    while (size_bytes--) size = size << 8 | take_number(&cursor, 1);
    if (cursor.overran) return CUT_SHORT;
    Problem problem = open_compressed(decoder, "zlib", take_rest(&cursor));
    if (!problem) problem = inflate(decoder, (size_t)size, size);
    *field = (Bytes){decoder->inflated.data, decoder->inflated.size};
    return problem ? problem : expect_end(decoder);
}

bool inflate_value(void *context, Bytes *value) {
    Decoder *decoder = context;
    Buffer *inflated = &decoder->inflated_value;
    Cursor cursor = cursor_over(*value);
    uint64_t size = 0, header = take_number(&cursor, 1);
    for (uint64_t left = header & SIZE_BYTES_BITS; left; left--) size = size << 8 | take_number(&cursor, 1);
    if ((header & METHOD_BITS) != ZLIB_MARK || cursor.overran || size > MAX_EVENT_SIZE) return false;
    const Host *host = &decoder->host;
    if (decoder->progress.is_in_payload ||
        !host->open_compressed(host->context, header & NO_WRAPPER_FLAG ? "deflate" : "zlib", take_rest(&cursor)))
        return false;
    for (inflated->size = 0; inflated->size < size;) {
        size_t room = size - inflated->size < BLOCK_SIZE ? (size_t)(size - inflated->size) : BLOCK_SIZE;
        if (!buffer_reserve(inflated, room)) return false;
        ptrdiff_t written = host->decompress(host->context, inflated->data + inflated->size, room);
        if (written <= 0) return false;
        inflated->size += (size_t)written;
    }
    *value = (Bytes){inflated->data, inflated->size};
    return !expect_end(decoder);
}

Problem payload_open(Decoder *decoder, Cursor *event) {
    uint64_t fields[INFLATED_SIZE_FIELD + 1] = {0};
    for (uint64_t field; (field = take_packed(event)) != END_FIELD;) {
        Cursor value = cursor_over(take_bytes(event, take_packed(event)));
        if (field <= INFLATED_SIZE_FIELD) fields[field] = take_packed(&value);
    }
    if (event->overran || fields[PAYLOAD_SIZE_FIELD] != event->left) return CUT_SHORT;
    if (fields[CODEC_FIELD] != ZSTD_CODEC || decoder->progress.is_in_payload) return "has an unknown compression";
    decoder->progress.is_in_payload = true;
    decoder->progress.payload_left = fields[INFLATED_SIZE_FIELD];
    return open_compressed(decoder, "zstd", take_rest(event));
}

Problem payload_take_event(Decoder *decoder, Event *event) {
    Progress *progress = &decoder->progress;
    Problem problem = inflate(decoder, HEADER_SIZE, progress->payload_left);
    if (problem) return problem;
    size_t size = event_of((Bytes){decoder->inflated.data + progress->inflated_read, HEADER_SIZE}).size;
    if (size < HEADER_SIZE) return CUT_SHORT;
    if ((problem = inflate(decoder, size, progress->payload_left))) return problem;
    *event = event_of((Bytes){decoder->inflated.data + progress->inflated_read, size});
    progress->inflated_read += size;
    progress->payload_left -= size;
    return NULL;
}

Problem payload_end(Decoder *decoder) {
    decoder->progress.is_in_payload = false;
    return decoder->progress.stage == BETWEEN_TRANSACTIONS ? expect_end(decoder) : "does not end its transaction";
}
