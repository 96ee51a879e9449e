/* One value of a row image: how long it is, and its text as SELECT would send it. Nothing here uses Python. */
#ifndef ROWFERRY_VALUES_H
#define ROWFERRY_VALUES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "buffer.h"

/* A column's type as a table map gives it. The metadata bytes are in the log's order, and unused ones are zero. */
typedef struct {
    uint8_t type;
    uint8_t metadata[2];
} LoggedType;

/* What the catalog knows of a column: its type, sign, character set and labels. */
typedef struct ColumnFormat ColumnFormat;

typedef enum {
    PRINTED,
    UNPRINTABLE, /* well-formed, but only the server can print it exactly */
    DAMAGED,
    OUT_OF_MEMORY,
} Printed;

/* Copies and checks a description from formats.py. Returns NULL if it is invalid, or memory ran out. */
ColumnFormat *format_new(const uint8_t *description, size_t size);
void format_free(ColumnFormat *format);

/* Whether a table map's column can be the one that the format describes. */
bool format_accepts(const ColumnFormat *format, LoggedType logged);

/* Whether it is of the same family, so that the format can print it: integers of any width, say. */
bool format_resembles(const ColumnFormat *format, LoggedType logged);

/* The bytes of metadata that a table map has for this type, or -1 if the type is unknown. */
int metadata_size(uint8_t type);

/* The bytes of the value at `at`, with any length prefix, or -1 if it is damaged or longer than `available`. */
ptrdiff_t value_size(LoggedType logged, const uint8_t *at, size_t available);

/* Appends the value's text. `size` is from value_size, and the format accepts the type. Only PRINTED changes
 * `out->size`. */
Printed print_value(const ColumnFormat *format, LoggedType logged, const uint8_t *at, size_t size, Buffer *out);

/* What a value of one of MariaDB's COMPRESSED columns begins with, if it is compressed; else NULL. */
const uint8_t *compression_header(LoggedType logged, const uint8_t *at, size_t size);

/* Appends the text of such a value, which has been decompressed. */
Printed print_inflated(const ColumnFormat *format, const uint8_t *at, size_t size, Buffer *out);

#endif
