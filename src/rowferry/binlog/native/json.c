/* MySQL's binary JSON. Members are stored in the order in which the server prints them. */
#include "printing.h"

enum {
    SMALL_OBJECT, LARGE_OBJECT, SMALL_ARRAY, LARGE_ARRAY, LITERAL, INT16, UINT16, INT32, UINT32, INT64, UINT64, DOUBLE,
    STRING, OPAQUE = 15,
};

enum { MAX_DEPTH = 100, KEY_LENGTH_SIZE = 2, BASE64_LINE_BYTES = 57 };

/* No byte of a sound document gives more text than this. Members that share their bytes could give far more. */
enum { MAX_GROWTH = 8 };

typedef struct {
    Buffer *out;
    size_t size_limit;
} Printer;

typedef struct {
    const uint8_t *at;
    size_t size;
} Bytes;

static Printed print_typed(const Printer *printer, uint8_t type, Bytes value, int depth);

static Bytes after(Bytes bytes, size_t offset) { return (Bytes){bytes.at + offset, bytes.size - offset}; }

static Printed print_word(Buffer *out, const char *word) { return print_bytes(out, word, strlen(word)); }

/* Narrows `bytes` to the content after a length, which has 7 bits in each byte. */
static bool take_counted(Bytes *bytes) {
    uint64_t length = 0;
    for (size_t i = 0; i < 5 && i < bytes->size; i++) {
        length |= (uint64_t)(bytes->at[i] & 0x7F) << 7 * i;
        if (bytes->at[i] & 0x80) continue;
        if (length >= bytes->size - i) return false;
        *bytes = (Bytes){bytes->at + i + 1, length};
        return true;
    }
    return false;
}

static bool needs_escape(uint8_t byte) { return byte < ' ' || byte == '"' || byte == '\\'; }

static Printed print_string(Buffer *out, Bytes text) {
    static const char letters[] = {
        ['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\',
    };
    size_t escapes = 0;
    for (size_t i = 0; i < text.size; i++) escapes += needs_escape(text.at[i]);
    uint8_t *to = begin_text(out, text.size + 5 * escapes + 2);
    if (!to) return OUT_OF_MEMORY;
    *to++ = '"';
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.at[i];
        if (!needs_escape(byte)) {
            *to++ = byte;
        } else if (letters[byte]) {
            *to++ = '\\';
            *to++ = (uint8_t)letters[byte];
        } else {
            memcpy(to, "\\u00", 4);
            to = put_hex(to + 4, byte, LOWER_HEX);
        }
    }
    *to++ = '"';
    return end_text(out, to);
}

static Printed print_base64(Buffer *out, uint8_t type, Bytes data) {
    static const char opening[] = "\"base64:type";
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint8_t *to = begin_text(out, SHORT_TEXT + data.size + data.size / 2);
    if (!to) return OUT_OF_MEMORY;
    memcpy(to, opening, sizeof opening - 1);
    to = put_unsigned(to + sizeof opening - 1, type);
    *to++ = ':';
    for (size_t i = 0; i < data.size; i += 3) {
        if (i && i % BASE64_LINE_BYTES == 0) {
            *to++ = '\\';
            *to++ = 'n';
        }
        size_t taken = data.size - i < 3 ? data.size - i : 3;
        uint64_t bits = big_endian(data.at + i, taken) << 8 * (3 - taken);
        for (size_t k = 0; k < 4; k++) *to++ = k <= taken ? (uint8_t)alphabet[bits >> 6 * (3 - k) & 63] : '=';
    }
    *to++ = '"';
    return end_text(out, to);
}

/* A value of an SQL type for which JSON has none. */
static Printed print_opaque(Buffer *out, Bytes value) {
    if (!value.size) return DAMAGED;
    uint8_t type = value.at[0];
    Bytes data = after(value, 1);
    if (!take_counted(&data)) return DAMAGED;
    uint8_t *to = begin_text(out, SHORT_TEXT);
    if (!to) return OUT_OF_MEMORY;
    switch (type) {
    case TYPE_DECIMAL:
        if (data.size < 3 || decimal_size(data.at[0], data.at[1]) != (ptrdiff_t)data.size - 2) return DAMAGED;
        return end_text(out, put_decimal(to, data.at + 2, data.at[0], data.at[1]));
    case TYPE_DATE:
    case TYPE_OLD_TIME:
    case TYPE_OLD_DATETIME:
    case TYPE_OLD_TIMESTAMP:
        *to++ = '"';
        if (data.size != 8 || !(to = put_json_temporal(to, type, data.at))) return DAMAGED;
        *to++ = '"';
        return end_text(out, to);
    case TYPE_OLD_VARCHAR: return print_string(out, data);
    default: return print_base64(out, type, data);
    }
}

/* 0 for the types whose values vary in size. */
static size_t scalar_size(uint8_t type) {
    static const uint8_t sizes[] = {
        [LITERAL] = 1, [INT16] = 2, [UINT16] = 2, [INT32] = 4, [UINT32] = 4, [INT64] = 8, [UINT64] = 8, [DOUBLE] = 8,
    };
    return type < sizeof sizes ? sizes[type] : 0;
}

static Printed print_scalar(Buffer *out, uint8_t type, Bytes value) {
    static const char *const literals[] = {"null", "true", "false"};
    size_t size = scalar_size(type);
    if (!size || size > value.size) return DAMAGED;
    if (type == LITERAL) return value.at[0] < 3 ? print_word(out, literals[value.at[0]]) : DAMAGED;
    uint8_t *to = begin_text(out, SHORT_TEXT);
    if (!to) return OUT_OF_MEMORY;
    if (type != DOUBLE)
        return end_text(out, put_integer(to, value.at, size, type == UINT16 || type == UINT32 || type == UINT64));
    uint8_t *end = put_double(to, value.at, size, ANY_WIDTH, true);
    if (end_text(out, end) != PRINTED) return DAMAGED;
    bool looks_whole = !memchr(to, '.', (size_t)(end - to)) && !memchr(to, 'e', (size_t)(end - to));
    return looks_whole ? print_word(out, ".0") : PRINTED;
}

static Printed print_key(Buffer *out, Bytes container, const uint8_t *entry, size_t word) {
    size_t offset = little_endian(entry, word), length = little_endian(entry + word, KEY_LENGTH_SIZE);
    if (offset > container.size || length > container.size - offset) return DAMAGED;
    Printed printed = print_string(out, (Bytes){container.at + offset, length});
    return printed == PRINTED ? print_word(out, ": ") : printed;
}

/* An entry has a type, and then the value if it fits in a word, or else its offset. */
static Printed print_entry(const Printer *printer, Bytes container, const uint8_t *entry, size_t word, int depth) {
    size_t size = scalar_size(entry[0]), offset = little_endian(entry + 1, word);
    if (size && size <= word) return print_typed(printer, entry[0], (Bytes){entry + 1, word}, depth);
    return offset <= container.size ? print_typed(printer, entry[0], after(container, offset), depth) : DAMAGED;
}

/* A container has its count and its size, an entry for each key, an entry for each value, and then their contents. */
static Printed print_container(const Printer *printer, Bytes value, bool has_keys, size_t word, int depth) {
    if (depth > MAX_DEPTH || value.size < 2 * word) return DAMAGED;
    Bytes container = {value.at, little_endian(value.at + word, word)};
    uint64_t count = little_endian(value.at, word);
    size_t key_size = has_keys ? word + KEY_LENGTH_SIZE : 0, entry_size = 1 + word;
    if (container.size > value.size || 2 * word + count * (key_size + entry_size) > container.size) return DAMAGED;
    const uint8_t *keys = container.at + 2 * word, *entries = keys + count * key_size;

    Printed printed = print_word(printer->out, has_keys ? "{" : "[");
    for (size_t i = 0; i < count && printed == PRINTED; i++) {
        if (i) printed = print_word(printer->out, ", ");
        if (has_keys && printed == PRINTED) printed = print_key(printer->out, container, keys + i * key_size, word);
        if (printed == PRINTED) printed = print_entry(printer, container, entries + i * entry_size, word, depth);
    }
    return printed == PRINTED ? print_word(printer->out, has_keys ? "}" : "]") : printed;
}

static Printed print_typed(const Printer *printer, uint8_t type, Bytes value, int depth) {
    if (printer->out->size > printer->size_limit) return DAMAGED;
    switch (type) {
    case SMALL_OBJECT:
    case SMALL_ARRAY: return print_container(printer, value, type == SMALL_OBJECT, 2, depth + 1);
    case LARGE_OBJECT:
    case LARGE_ARRAY: return print_container(printer, value, type == LARGE_OBJECT, 4, depth + 1);
    case STRING: return take_counted(&value) ? print_string(printer->out, value) : DAMAGED;
    case OPAQUE: return print_opaque(printer->out, value);
    default: return print_scalar(printer->out, type, value);
    }
}

Printed print_json(Buffer *out, const uint8_t *at, size_t size) {
    if (!size) return print_word(out, "null"); /* what a NOT NULL column holds if it was given no value */
    Printer printer = {out, out->size + MAX_GROWTH * size};
    return print_typed(&printer, at[0], (Bytes){at + 1, size - 1}, 0);
}
