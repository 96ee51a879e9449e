/* The type codes of a table map, and what their metadata means. */
#ifndef ROWFERRY_VALUE_TYPES_H
#define ROWFERRY_VALUE_TYPES_H

#include "values.h"

enum {
    TYPE_OLD_DECIMAL = 0,
    TYPE_TINYINT = 1,
    TYPE_SMALLINT = 2,
    TYPE_INT = 3,
    TYPE_FLOAT = 4,
    TYPE_DOUBLE = 5,
    TYPE_NULL = 6,
    TYPE_OLD_TIMESTAMP = 7,
    TYPE_BIGINT = 8,
    TYPE_MEDIUMINT = 9,
    TYPE_DATE = 10,
    TYPE_OLD_TIME = 11,
    TYPE_OLD_DATETIME = 12,
    TYPE_YEAR = 13,
    TYPE_NEW_DATE = 14,
    TYPE_VARCHAR = 15,
    TYPE_BIT = 16,
    TYPE_TIMESTAMP = 17,
    TYPE_DATETIME = 18,
    TYPE_TIME = 19,
    TYPE_COMPRESSED_BLOB = 140,
    TYPE_COMPRESSED_VARCHAR = 141,
    TYPE_VECTOR = 242,
    TYPE_JSON = 245,
    TYPE_DECIMAL = 246,
    TYPE_ENUM = 247,
    TYPE_SET = 248,
    TYPE_BLOB = 252,
    TYPE_OLD_VARCHAR = 253,
    TYPE_CHAR = 254,
    TYPE_GEOMETRY = 255,
};

enum { MAX_FRACTION_DIGITS = 6 };

/* ENUM and SET are logged as CHAR, with their own code in the first byte of metadata. */
static inline uint8_t real_type(LoggedType logged) {
    if (logged.type != TYPE_CHAR && logged.type != TYPE_OLD_VARCHAR) return logged.type;
    return logged.metadata[0] == TYPE_ENUM || logged.metadata[0] == TYPE_SET ? logged.metadata[0] : TYPE_CHAR;
}

/* A CHAR column's bytes. Bits 8 and 9 of that number are stored, inverted, within the type code. */
static inline size_t char_capacity(LoggedType logged) {
    return (size_t)((logged.metadata[0] & 0x30) ^ 0x30) << 4 | logged.metadata[1];
}

static inline size_t fraction_size(unsigned digits) { return (digits + 1) / 2; }

/* The bytes in which a value states its length; 0 for a type of fixed size, and for invalid metadata. */
size_t length_prefix_size(LoggedType logged);

/* The bytes of a DECIMAL, or -1 if there is no such type. */
ptrdiff_t decimal_size(unsigned precision, unsigned scale);

/* Both take at most 8 bytes. */
static inline uint64_t little_endian(const uint8_t *at, size_t size) {
    uint64_t number = 0;
    while (size--) number = number << 8 | at[size];
    return number;
}

static inline uint64_t big_endian(const uint8_t *at, size_t size) {
    uint64_t number = 0;
    while (size--) number = number << 8 | *at++;
    return number;
}

#endif
