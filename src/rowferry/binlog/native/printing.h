/* The printers behind `print_value`.
 *
 * A `put_` function writes at most SHORT_TEXT bytes at `to`. It returns their end, or NULL if the value is damaged.
 * A `print_` function appends to a buffer, and may leave some text there when it fails.
 */
#ifndef ROWFERRY_PRINTING_H
#define ROWFERRY_PRINTING_H

#include "value_types.h"

enum { MAX_DECIMAL_DIGITS = 90, SHORT_TEXT = MAX_DECIMAL_DIGITS + 6 };

#define LOWER_HEX "0123456789abcdef"
#define UPPER_HEX "0123456789ABCDEF"

/* Returns the place for up to `size` more bytes, or NULL. `end_text` then says how far they went. */
static inline uint8_t *begin_text(Buffer *out, size_t size) {
    return buffer_reserve(out, size) ? out->data + out->size : NULL;
}

static inline Printed end_text(Buffer *out, const uint8_t *end) {
    if (!end) return DAMAGED;
    out->size = (size_t)(end - out->data);
    return PRINTED;
}

static inline Printed print_bytes(Buffer *out, const void *bytes, size_t size) {
    return buffer_append(out, bytes, size) ? PRINTED : OUT_OF_MEMORY;
}

/* The last `count` digits of a number, with leading zeros. */
static inline uint8_t *put_digits(uint8_t *to, uint64_t number, unsigned count) {
    for (unsigned i = count; i--; number /= 10) to[i] = (uint8_t)('0' + number % 10);
    return to + count;
}

static inline uint8_t *put_hex(uint8_t *to, uint8_t byte, const char *alphabet) {
    *to++ = (uint8_t)alphabet[byte >> 4];
    *to++ = (uint8_t)alphabet[byte & 15];
    return to;
}

/* numbers.c */
extern const uint64_t POWERS_OF_TEN[20];
uint8_t *put_unsigned(uint8_t *to, uint64_t number);
uint8_t *put_integer(uint8_t *to, const uint8_t *at, size_t size, bool is_unsigned);
uint8_t *put_decimal(uint8_t *to, const uint8_t *at, unsigned precision, unsigned scale);

/* doubles.c. `size` is 4 or 8. Digits are dropped where the text would be longer than `width`. */
enum { MIN_DOUBLE_WIDTH = 22, ANY_WIDTH = 255 };
uint8_t *put_double(uint8_t *to, const uint8_t *at, size_t size, int width, bool has_signed_zero);

/* temporal.c */
uint8_t *put_temporal(uint8_t *to, LoggedType logged, const uint8_t *at);
uint8_t *put_json_temporal(uint8_t *to, uint8_t type, const uint8_t at[8]);

/* identifiers.c */
uint8_t *put_uuid(uint8_t *to, const uint8_t at[16]);
uint8_t *put_inet4(uint8_t *to, const uint8_t at[4]);
uint8_t *put_inet6(uint8_t *to, const uint8_t at[16]);

/* text.c */
Printed print_hex(Buffer *out, const uint8_t *at, size_t size, const char *alphabet);
Printed print_code_points(Buffer *out, const uint8_t *at, size_t size, size_t width);
Printed print_utf16(Buffer *out, const uint8_t *at, size_t size, bool is_big_endian);
bool is_code_table_size(size_t size);
Printed print_with_code_table(Buffer *out, const uint8_t *at, size_t size, const uint8_t *table, size_t table_size);

/* json.c */
Printed print_json(Buffer *out, const uint8_t *at, size_t size);

#endif
