/* How long a type's metadata and its values are. This is all that it takes to skip a column. */
#include "value_types.h"

int metadata_size(uint8_t type) {
    switch (type) {
    case TYPE_TINYINT:
    case TYPE_SMALLINT:
    case TYPE_MEDIUMINT:
    case TYPE_INT:
    case TYPE_BIGINT:
    case TYPE_YEAR:
    case TYPE_DATE:
    case TYPE_NEW_DATE:
    case TYPE_NULL:
    case TYPE_OLD_DECIMAL:
    case TYPE_OLD_TIME:
    case TYPE_OLD_DATETIME:
    case TYPE_OLD_TIMESTAMP: return 0;
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
    case TYPE_TIME:
    case TYPE_DATETIME:
    case TYPE_TIMESTAMP:
    case TYPE_BLOB:
    case TYPE_COMPRESSED_BLOB:
    case TYPE_GEOMETRY:
    case TYPE_JSON:
    case TYPE_VECTOR: return 1;
    case TYPE_DECIMAL:
    case TYPE_BIT:
    case TYPE_CHAR:
    case TYPE_ENUM:
    case TYPE_SET:
    case TYPE_VARCHAR:
    case TYPE_COMPRESSED_VARCHAR:
    case TYPE_OLD_VARCHAR: return 2;
    default: return -1;
    }
}

size_t length_prefix_size(LoggedType logged) {
    switch (real_type(logged)) {
    case TYPE_CHAR: return char_capacity(logged) > UINT8_MAX ? 2 : 1;
    case TYPE_VARCHAR:
    case TYPE_COMPRESSED_VARCHAR: return logged.metadata[1] ? 2 : 1;
    case TYPE_BLOB:
    case TYPE_COMPRESSED_BLOB:
    case TYPE_GEOMETRY:
    case TYPE_JSON:
    case TYPE_VECTOR: return logged.metadata[0] <= 4 ? logged.metadata[0] : 0;
    default: return 0;
    }
}

static ptrdiff_t with_fraction(size_t size, unsigned digits) {
    return digits <= MAX_FRACTION_DIGITS ? (ptrdiff_t)(size + fraction_size(digits)) : -1;
}

static ptrdiff_t within_64_bits(ptrdiff_t size) { return size >= 1 && size <= 8 ? size : -1; }

static ptrdiff_t fixed_size(LoggedType logged) {
    switch (real_type(logged)) {
    case TYPE_NULL: return 0;
    case TYPE_TINYINT:
    case TYPE_YEAR: return 1;
    case TYPE_SMALLINT: return 2;
    case TYPE_MEDIUMINT:
    case TYPE_DATE:
    case TYPE_NEW_DATE:
    case TYPE_OLD_TIME: return 3;
    case TYPE_INT:
    case TYPE_FLOAT:
    case TYPE_OLD_TIMESTAMP: return 4;
    case TYPE_BIGINT:
    case TYPE_DOUBLE:
    case TYPE_OLD_DATETIME: return 8;
    case TYPE_TIME: return with_fraction(3, logged.metadata[0]);
    case TYPE_TIMESTAMP: return with_fraction(4, logged.metadata[0]);
    case TYPE_DATETIME: return with_fraction(5, logged.metadata[0]);
    case TYPE_DECIMAL: return decimal_size(logged.metadata[0], logged.metadata[1]);
    case TYPE_BIT: return within_64_bits((logged.metadata[0] > 0) + logged.metadata[1]);
    case TYPE_ENUM:
    case TYPE_SET: return within_64_bits(logged.metadata[1]);
    default: return -1;
    }
}

ptrdiff_t value_size(LoggedType logged, const uint8_t *at, size_t available) {
    size_t prefix = length_prefix_size(logged);
    if (prefix > available) return -1;
    ptrdiff_t size = prefix ? (ptrdiff_t)(prefix + little_endian(at, prefix)) : fixed_size(logged);
    return size >= 0 && (size_t)size <= available ? size : -1;
}
