/* Converts text to UTF-8. What is not well-formed in its character set is left to the server. */
#include "printing.h"

/* A code table, from probes.py, has 16 bits for each code. Its pages are for the codes of one byte, of two bytes
 * from 0x8000 on, and of three bytes from 0x8F8000 on. It ends after the last page that the character set needs. */
enum { FIRST_PAGE_CODES = 0x100, PAGE_CODES = 0x8000, THREE_BYTE_LEAD = 0x8F };
enum { NO_CHARACTER = 0xFFFE, NO_CODE = 0xFFFF };

static const char UNMAPPED[] = "\0unmapped:"; /* as in plan/mysql_types.py */

static inline uint8_t *put_utf8(uint8_t *to, uint32_t point) {
    if (point < 0x80) {
        *to++ = (uint8_t)point;
        return to;
    }
    int following = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    *to++ = (uint8_t)(0xFF80 >> following | point >> 6 * following);
    while (following--) *to++ = (uint8_t)(0x80 | (point >> 6 * following & 0x3F));
    return to;
}

Printed print_hex(Buffer *out, const uint8_t *at, size_t size, const char *alphabet) {
    uint8_t *to = begin_text(out, 2 * size);
    if (!to) return OUT_OF_MEMORY;
    for (size_t i = 0; i < size; i++) to = put_hex(to, at[i], alphabet);
    return end_text(out, to);
}

/* For ucs2 and utf32. Like the server, this takes a surrogate for a character of its own. */
Printed print_code_points(Buffer *out, const uint8_t *at, size_t size, size_t width) {
    if (size % width) return UNPRINTABLE;
    uint8_t *to = begin_text(out, size + size / 2);
    if (!to) return OUT_OF_MEMORY;
    for (size_t i = 0; i < size; i += width) {
        uint32_t point = (uint32_t)big_endian(at + i, width);
        if (point > 0x10FFFF) return UNPRINTABLE;
        to = put_utf8(to, point);
    }
    return end_text(out, to);
}

static uint32_t utf16_unit(const uint8_t *at, bool is_big_endian) {
    return (uint32_t)(is_big_endian ? big_endian(at, 2) : little_endian(at, 2));
}

Printed print_utf16(Buffer *out, const uint8_t *at, size_t size, bool is_big_endian) {
    if (size % 2) return UNPRINTABLE;
    uint8_t *to = begin_text(out, size + size / 2);
    if (!to) return OUT_OF_MEMORY;
    for (size_t i = 0; i < size; i += 2) {
        uint32_t point = utf16_unit(at + i, is_big_endian);
        if ((point & 0xF800) == 0xD800) {
            if (point >= 0xDC00 || (i += 2) == size) return UNPRINTABLE;
            uint32_t low = utf16_unit(at + i, is_big_endian);
            if ((low & 0xFC00) != 0xDC00) return UNPRINTABLE;
            point = 0x10000 + ((point & 0x3FF) << 10 | (low & 0x3FF));
        }
        to = put_utf8(to, point);
    }
    return end_text(out, to);
}

bool is_code_table_size(size_t size) {
    for (size_t pages = 0; pages <= 2; pages++)
        if (size == 2 * (FIRST_PAGE_CODES + pages * PAGE_CODES)) return true;
    return false;
}

static uint32_t entry_at(const uint8_t *table, size_t index) { return (uint32_t)little_endian(table + 2 * index, 2); }

static uint32_t page_entry(const uint8_t *table, size_t table_size, size_t page, const uint8_t code[2]) {
    size_t start = FIRST_PAGE_CODES + page * PAGE_CODES;
    return 2 * start < table_size && code[0] >= 0x80 ? entry_at(table, start + big_endian(code, 2) - 0x8000) : NO_CODE;
}

static Printed print_unmapped(Buffer *out, const uint8_t *at, size_t size) {
    return buffer_append(out, UNMAPPED, sizeof UNMAPPED - 1) ? print_hex(out, at, size, UPPER_HEX) : OUT_OF_MEMORY;
}

Printed print_with_code_table(Buffer *out, const uint8_t *at, size_t size, const uint8_t *table, size_t table_size) {
    uint8_t *to = begin_text(out, 3 * size);
    if (!to) return OUT_OF_MEMORY;
    for (size_t i = 0; i < size; i++) {
        uint32_t point = entry_at(table, at[i]);
        if (point == NO_CODE && size - i >= 2) {
            point = page_entry(table, table_size, 0, at + i++);
            if (point == NO_CODE && at[i - 1] == THREE_BYTE_LEAD && size - i >= 2)
                point = page_entry(table, table_size, 1, at + i++);
        }
        if (point == NO_CODE) return UNPRINTABLE;
        if (point == NO_CHARACTER) return print_unmapped(out, at, size);
        to = put_utf8(to, point);
    }
    return end_text(out, to);
}
