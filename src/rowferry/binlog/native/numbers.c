/* Integers and DECIMAL. */
#include "printing.h"

const uint64_t POWERS_OF_TEN[20] = {
    1u, 10u, 100u, 1000u, 10000u, 100000u, 1000000u, 10000000u, 100000000u, 1000000000u, 10000000000u, 100000000000u,
    1000000000000u, 10000000000000u, 100000000000000u, 1000000000000000u, 10000000000000000u, 100000000000000000u,
    1000000000000000000u, 10000000000000000000u,
};

uint8_t *put_unsigned(uint8_t *to, uint64_t number) {
    unsigned count = 1;
    while (count < 20 && number >= POWERS_OF_TEN[count]) count++;
    return put_digits(to, number, count);
}

uint8_t *put_integer(uint8_t *to, const uint8_t *at, size_t size, bool is_unsigned) {
    uint64_t number = little_endian(at, size), sign_bit = (uint64_t)1 << (8 * size - 1);
    if (is_unsigned || number < sign_bit) return put_unsigned(to, number);
    *to++ = '-';
    return put_unsigned(to, sign_bit - (number - sign_bit));
}

/* A DECIMAL is a row of big-endian groups of nine digits, with a shorter group at either end. Its first bit is
 * inverted, and so is every bit of a negative number. */
enum { GROUP_DIGITS = 9 };
static const uint8_t GROUP_SIZES[GROUP_DIGITS + 1] = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};

typedef struct {
    const uint8_t *at;
    uint8_t inversion, next_inversion;
    bool is_damaged;
} Groups;

static unsigned digits_size(unsigned digits) { return digits / GROUP_DIGITS * 4 + GROUP_SIZES[digits % GROUP_DIGITS]; }

ptrdiff_t decimal_size(unsigned precision, unsigned scale) {
    if (!precision || precision > MAX_DECIMAL_DIGITS || scale > precision) return -1;
    return digits_size(precision - scale) + digits_size(scale);
}

static uint32_t take_group(Groups *groups, unsigned digits) {
    uint32_t group = 0;
    for (unsigned i = 0; i < GROUP_SIZES[digits]; i++) {
        group = group << 8 | (uint8_t)(*groups->at++ ^ groups->next_inversion);
        groups->next_inversion = groups->inversion;
    }
    if (group < POWERS_OF_TEN[digits]) return group;
    groups->is_damaged = true;
    return 0;
}

uint8_t *put_decimal(uint8_t *to, const uint8_t *at, unsigned precision, unsigned scale) {
    bool is_negative = !(at[0] & 0x80);
    Groups groups = {at, is_negative ? 0xFF : 0, is_negative ? 0x7F : 0x80, false};
    if (is_negative) *to++ = '-';
    const uint8_t *first_digit = to;
    for (unsigned left = precision - scale, digits; left; left -= digits) {
        digits = (left - 1) % GROUP_DIGITS + 1;
        uint32_t group = take_group(&groups, digits);
        if (to > first_digit) to = put_digits(to, group, digits);
        else if (group) to = put_unsigned(to, group);
    }
    if (to == first_digit) *to++ = '0';
    if (scale) *to++ = '.';
    for (unsigned left = scale, digits; left; left -= digits) {
        digits = left < GROUP_DIGITS ? left : GROUP_DIGITS;
        to = put_digits(to, take_group(&groups, digits), digits);
    }
    return groups.is_damaged ? NULL : to;
}
