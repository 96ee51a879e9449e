/* Reads the fields of an event. A read past the end gives zero or NULL and sets `overran`, so one check serves many. */
#ifndef ROWFERRY_CURSOR_H
#define ROWFERRY_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What is wrong with an event, worded to follow "the event". NULL if nothing is. */
typedef const char *Problem;

extern const char NO_MEMORY[], CUT_SHORT[];

typedef struct {
    const uint8_t *at;
    size_t size;
} Bytes;

typedef struct {
    const uint8_t *at;
    size_t left;
    bool overran;
} Cursor;

static inline Cursor cursor_over(Bytes bytes) { return (Cursor){bytes.at, bytes.size, false}; }

static inline Bytes take_bytes(Cursor *cursor, uint64_t size) {
    if (size > cursor->left) {
        cursor->left = 0;
        cursor->overran = true;
        return (Bytes){NULL, 0};
    }
    Bytes taken = {cursor->at, (size_t)size};
    if (size) cursor->at += size;
    cursor->left -= (size_t)size;
    return taken;
}

static inline Bytes take_rest(Cursor *cursor) { return take_bytes(cursor, cursor->left); }

/* Little-endian, of up to eight bytes. */
static inline uint64_t take_number(Cursor *cursor, size_t size) {
    if (size > cursor->left) return take_bytes(cursor, size).size;
    const uint8_t *at = take_bytes(cursor, size).at;
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++) number |= (uint64_t)at[i] << 8 * i;
    return number;
}

/* The client protocol's length-encoded integer. */
static inline uint64_t take_packed(Cursor *cursor) {
    uint64_t first = take_number(cursor, 1);
    if (first < 251) return first;
    return take_number(cursor, first == 252 ? 2 : first == 253 ? 3 : first == 254 ? 8 : SIZE_MAX);
}

static inline Bytes take_bitmap(Cursor *cursor, size_t bits) { return take_bytes(cursor, (bits + 7) / 8); }

static inline bool has_bit(Bytes bitmap, size_t bit) { return bitmap.at[bit / 8] >> bit % 8 & 1; }

#endif
