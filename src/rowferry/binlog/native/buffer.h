/* A growing run of bytes. All zeros is an empty one. */
#ifndef ROWFERRY_BUFFER_H
#define ROWFERRY_BUFFER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint8_t *data;
    size_t size, capacity;
} Buffer;

/* Makes room for `more` bytes after the end. Arrow's offsets have 32 bits, which limits the size. */
static inline bool buffer_reserve(Buffer *buffer, size_t more) {
    if (buffer->data && more <= buffer->capacity - buffer->size) return true;
    if (more > INT32_MAX - buffer->size) return false;
    size_t needed = buffer->size + more, capacity = needed + needed / 2 + 256;
    if (capacity > INT32_MAX) capacity = INT32_MAX;
    uint8_t *grown = realloc(buffer->data, capacity);
    if (!grown) return false;
    buffer->data = grown;
    buffer->capacity = capacity;
    return true;
}

static inline bool buffer_append(Buffer *buffer, const void *bytes, size_t size) {
    if (!buffer_reserve(buffer, size)) return false;
    if (size) memcpy(buffer->data + buffer->size, bytes, size);
    buffer->size += size;
    return true;
}

static inline void buffer_free(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){0};
}

#endif
