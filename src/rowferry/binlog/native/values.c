/* Column formats, and the choice of a printer for each value. */
#include "printing.h"

/* What a table map does not say about a column. formats.py has the same list. */
typedef enum {
    STYLE_PLAIN, /* signed, or UTF-8 */
    STYLE_UNSIGNED,
    STYLE_TWO_DIGIT_YEAR,
    STYLE_DOUBLE, /* the details are two bytes: the most characters, and whether zero can have a sign */
    STYLE_LABELS, /* the details are the labels, each after its length in 16 bits */
    STYLE_BYTES,
    STYLE_HEX,
    STYLE_UUID,
    STYLE_INET,
    STYLE_UCS2,
    STYLE_UTF16,
    STYLE_UTF16LE,
    STYLE_UTF32,
    STYLE_CODE_TABLE, /* the details are the table */
} Style;

/* A description has the type, two bytes of metadata, the style, and then the style's details. */
enum { DESCRIPTION_HEAD = 4, LABEL_LENGTH_SIZE = 2, UNKNOWN_LABEL = 0xFFFF, MAX_BINARY_SIZE = 255 };

typedef struct {
    const uint8_t *text; /* NULL if the catalog does not give it exactly */
    size_t size;
} Label;

struct ColumnFormat {
    LoggedType type;
    Style style;
    Label *labels;
    size_t label_count, details_size;
    uint8_t details[];
};

static bool read_labels(ColumnFormat *format) {
    const uint8_t *at = format->details, *end = at + format->details_size;
    format->labels = calloc(format->details_size / LABEL_LENGTH_SIZE + 1, sizeof(Label));
    if (!format->labels) return false;
    while (end - at >= LABEL_LENGTH_SIZE) {
        size_t size = little_endian(at, LABEL_LENGTH_SIZE);
        Label *label = &format->labels[format->label_count++];
        at += LABEL_LENGTH_SIZE;
        if (size == UNKNOWN_LABEL) continue;
        if (size > (size_t)(end - at)) return false;
        *label = (Label){at, size};
        at += size;
    }
    return at == end;
}

static bool read_details(ColumnFormat *format) {
    switch (format->style) {
    case STYLE_LABELS: return read_labels(format);
    case STYLE_DOUBLE: return format->details_size == 2 && format->details[0] >= MIN_DOUBLE_WIDTH;
    case STYLE_CODE_TABLE: return is_code_table_size(format->details_size);
    default: return format->details_size == 0;
    }
}

ColumnFormat *format_new(const uint8_t *description, size_t size) {
    if (size < DESCRIPTION_HEAD || metadata_size(description[0]) < 0 || description[3] > STYLE_CODE_TABLE) return NULL;
    ColumnFormat *format = calloc(1, sizeof *format + size - DESCRIPTION_HEAD);
    if (!format) return NULL;
    format->type = (LoggedType){description[0], {description[1], description[2]}};
    format->style = description[3];
    format->details_size = size - DESCRIPTION_HEAD;
    memcpy(format->details, description + DESCRIPTION_HEAD, format->details_size);
    if (read_details(format)) return format;
    format_free(format);
    return NULL;
}

void format_free(ColumnFormat *format) {
    if (format) free(format->labels);
    free(format);
}

/* The catalog does not always tell the old temporal formats from the new ones, and both print alike. */
static uint8_t modern_type(uint8_t type) {
    switch (type) {
    case TYPE_OLD_TIME: return TYPE_TIME;
    case TYPE_OLD_DATETIME: return TYPE_DATETIME;
    case TYPE_OLD_TIMESTAMP: return TYPE_TIMESTAMP;
    default: return type;
    }
}

bool format_accepts(const ColumnFormat *format, LoggedType logged) {
    return modern_type(logged.type) == format->type.type && !memcmp(logged.metadata, format->type.metadata, 2);
}

static uint8_t family_of(LoggedType logged) {
    uint8_t type = modern_type(real_type(logged));
    switch (type) {
    case TYPE_TINYINT:
    case TYPE_SMALLINT:
    case TYPE_MEDIUMINT:
    case TYPE_BIGINT: return TYPE_INT;
    case TYPE_FLOAT: return TYPE_DOUBLE;
    case TYPE_CHAR:
    case TYPE_BLOB:
    case TYPE_COMPRESSED_BLOB:
    case TYPE_COMPRESSED_VARCHAR: return TYPE_VARCHAR;
    default: return type;
    }
}

bool format_resembles(const ColumnFormat *format, LoggedType logged) {
    return family_of(logged) == family_of(format->type);
}

/* A label that the format lacks was added after the catalog was read. */
static Printed print_label(const ColumnFormat *format, uint64_t index, Buffer *out) {
    if (index >= format->label_count || !format->labels[index].text) return UNPRINTABLE;
    return print_bytes(out, format->labels[index].text, format->labels[index].size);
}

static Printed print_set(const ColumnFormat *format, uint64_t members, Buffer *out) {
    size_t start = out->size;
    for (uint64_t index = 0; members; index++, members >>= 1) {
        if (!(members & 1)) continue;
        if (out->size > start && !buffer_append(out, ",", 1)) return OUT_OF_MEMORY;
        Printed printed = print_label(format, index, out);
        if (printed != PRINTED) return printed;
    }
    return PRINTED;
}

static Printed print_identifier(Style style, const uint8_t *at, size_t size, Buffer *out) {
    uint8_t *to = begin_text(out, SHORT_TEXT);
    if (!to) return OUT_OF_MEMORY;
    if (size == 16) return end_text(out, style == STYLE_UUID ? put_uuid(to, at) : put_inet6(to, at));
    return size == 4 && style == STYLE_INET ? end_text(out, put_inet4(to, at)) : DAMAGED;
}

static Printed print_string(const ColumnFormat *format, const uint8_t *at, size_t size, Buffer *out) {
    switch (format->style) {
    case STYLE_HEX: return print_hex(out, at, size, LOWER_HEX);
    case STYLE_UUID:
    case STYLE_INET: return print_identifier(format->style, at, size, out);
    case STYLE_UCS2: return print_code_points(out, at, size, 2);
    case STYLE_UTF32: return print_code_points(out, at, size, 4);
    case STYLE_UTF16:
    case STYLE_UTF16LE: return print_utf16(out, at, size, format->style == STYLE_UTF16);
    case STYLE_CODE_TABLE: return print_with_code_table(out, at, size, format->details, format->details_size);
    default: return print_bytes(out, at, size);
    }
}

/* The log omits the padding. So does SELECT for text, but not for bytes. */
static Printed print_char(const ColumnFormat *format, size_t capacity, const uint8_t *at, size_t size, Buffer *out) {
    if (size > capacity) return DAMAGED;
    Style style = format->style;
    if (style != STYLE_BYTES && style != STYLE_HEX && style != STYLE_UUID && style != STYLE_INET)
        return print_string(format, at, size, out);
    if (capacity > MAX_BINARY_SIZE) return DAMAGED;
    uint8_t padded[MAX_BINARY_SIZE];
    memcpy(padded, at, size);
    memset(padded + size, 0, capacity - size);
    return print_string(format, padded, capacity, out);
}

/* The first byte names the method, and is 0 for a value that was too short to be worth compressing. */
static Printed print_compressed(const ColumnFormat *format, const uint8_t *at, size_t size, Buffer *out) {
    if (!size) return PRINTED;
    return at[0] ? UNPRINTABLE : print_string(format, at + 1, size - 1, out);
}

const uint8_t *compression_header(LoggedType logged, const uint8_t *at, size_t size) {
    if (logged.type != TYPE_COMPRESSED_BLOB && logged.type != TYPE_COMPRESSED_VARCHAR) return NULL;
    size_t prefix = length_prefix_size(logged);
    return size > prefix && at[prefix] ? at + prefix : NULL;
}

Printed print_inflated(const ColumnFormat *format, const uint8_t *at, size_t size, Buffer *out) {
    return size ? print_string(format, at, size, out) : PRINTED;
}

static uint8_t *put_fixed_size(uint8_t *to, const ColumnFormat *format, LoggedType logged, const uint8_t *at,
                               size_t size) {
    switch (logged.type) {
    case TYPE_TINYINT:
    case TYPE_SMALLINT:
    case TYPE_MEDIUMINT:
    case TYPE_INT:
    case TYPE_BIGINT: return put_integer(to, at, size, format->style == STYLE_UNSIGNED);
    case TYPE_DECIMAL: return put_decimal(to, at, logged.metadata[0], logged.metadata[1]);
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return format->style == STYLE_DOUBLE ? put_double(to, at, size, format->details[0], format->details[1]) : NULL;
    case TYPE_BIT: return put_unsigned(to, big_endian(at, size));
    case TYPE_YEAR: return put_unsigned(to, format->style == STYLE_TWO_DIGIT_YEAR ? *at % 100u : *at ? 1900u + *at : 0);
    default: return put_temporal(to, logged, at);
    }
}

static Printed print_content(const ColumnFormat *format, LoggedType logged, const uint8_t *at, size_t size,
                             Buffer *out) {
    switch (real_type(logged)) {
    case TYPE_VARCHAR:
    case TYPE_BLOB:
    case TYPE_GEOMETRY:
    case TYPE_VECTOR: return print_string(format, at, size, out);
    case TYPE_CHAR: return print_char(format, char_capacity(logged), at, size, out);
    case TYPE_COMPRESSED_VARCHAR:
    case TYPE_COMPRESSED_BLOB: return print_compressed(format, at, size, out);
    case TYPE_JSON: return print_json(out, at, size);
    case TYPE_SET: return print_set(format, little_endian(at, size), out);
    case TYPE_ENUM: {
        uint64_t number = little_endian(at, size); /* 0 stands for a value that was not among the labels */
        return number ? print_label(format, number - 1, out) : PRINTED;
    }
    default: {
        uint8_t *to = begin_text(out, SHORT_TEXT);
        return to ? end_text(out, put_fixed_size(to, format, logged, at, size)) : OUT_OF_MEMORY;
    }
    }
}

Printed print_value(const ColumnFormat *format, LoggedType logged, const uint8_t *at, size_t size, Buffer *out) {
    size_t start = out->size, prefix = length_prefix_size(logged);
    Printed printed = print_content(format, logged, at + prefix, size - prefix, out);
    if (printed != PRINTED) out->size = start;
    return printed;
}
