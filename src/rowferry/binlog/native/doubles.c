/* FLOAT and DOUBLE: the fewest digits that read back as the same double, laid out as the server does it.
 *
 * The digits are found by Raffaello Giulietti's method, from "The Schubfach way to render doubles" (2020).
 */
#include <math.h>
#include <stdio.h>

#include "printing.h"

__extension__ typedef unsigned __int128 Wide;

typedef struct {
    uint64_t significand;
    int exponent; /* of ten */
} Scientific;

enum { MIN_POWER = -292, MAX_POWER = 324, LIMBS = 28, MAX_FIXED_PLACES = 15 };

/* The leading 128 bits of each power of ten, rounded up. */
static Wide leading_bits[MAX_POWER - MIN_POWER + 1];

static Wide leading_bits_of(const uint32_t limbs[LIMBS], bool is_exact) {
    int bit = 32 * LIMBS - 1;
    while (!limbs[bit / 32]) bit -= 32;
    Wide bits = 0;
    for (; !(bits >> 127); bit--) bits = bits << 1 | (bit >= 0 && limbs[bit / 32] >> bit % 32 & 1);
    return bits + (!is_exact || bit >= 0);
}

/* Powers of five have the same bits as powers of ten. */
__attribute__((constructor)) static void compute_leading_bits(void) {
    uint32_t power[LIMBS] = {1}, reciprocal[LIMBS] = {[LIMBS - 1] = 1u << 31};
    for (int exponent = 0; exponent <= MAX_POWER; exponent++) {
        leading_bits[exponent - MIN_POWER] = leading_bits_of(power, true);
        uint64_t carry = 0;
        for (int i = 0; i < LIMBS; i++, carry >>= 32) power[i] = (uint32_t)(carry += (uint64_t)power[i] * 5);
    }
    for (int exponent = -1; exponent >= MIN_POWER; exponent--) {
        uint64_t rest = 0;
        for (int i = LIMBS; i--; rest %= 5) reciprocal[i] = (uint32_t)((rest = rest << 32 | reciprocal[i]) / 5);
        leading_bits[exponent - MIN_POWER] = leading_bits_of(reciprocal, false);
    }
}

/* The product's top 64 bits, made odd if the rest is not zero. */
static uint64_t scale_to_odd(Wide power, uint64_t number) {
    Wide product = (power >> 64) * number + ((Wide)(uint64_t)power * number >> 64);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

/* For a finite number above zero. */
static Scientific shortest(double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    uint64_t hidden_bit = (uint64_t)1 << 52, fraction = bits & (hidden_bit - 1);
    int biased = (int)(bits >> 52), binary_exponent = (biased ? biased : 1) - 1075;
    uint64_t quarters = 4 * (biased ? hidden_bit | fraction : fraction), is_odd = fraction & 1;
    bool is_closer_below = !fraction && biased > 1;

    /* The constants are log10(2), log10(4/3) and log2(10) in fixed point. */
    int exponent = (binary_exponent * 1262611 - is_closer_below * 524031) >> 22;
    int shift = binary_exponent + (-exponent * 1741647 >> 19) + 1;
    Wide power = leading_bits[-exponent - MIN_POWER];
    /* All from `lowest` to `highest` reads back as the number. The unit is a quarter of 10 ** exponent. */
    uint64_t lowest = scale_to_odd(power, (quarters - 2 + is_closer_below) << shift) + is_odd;
    uint64_t exact = scale_to_odd(power, quarters << shift);
    uint64_t highest = scale_to_odd(power, (quarters + 2) << shift) - is_odd;

    for (uint64_t step = exact >= 40 ? 10 : 1; step; step /= 10) {
        uint64_t below = exact / 4 / step * step, above = below + step;
        bool below_fits = 4 * below >= lowest, above_fits = 4 * above <= highest;
        if (below_fits != above_fits) return (Scientific){below_fits ? below : above, exponent};
    }
    uint64_t below = exact / 4;
    return (Scientific){below + (exact % 4 + below % 2 > 2), exponent};
}

/* Skips whatever the locale writes for the decimal point. */
static Scientific rounded(double number, int digits) {
    char text[64], *at = text;
    snprintf(text, sizeof text, "%.*e", digits - 1, number);
    uint64_t significand = 0;
    for (; *at != 'e'; at++)
        if (*at >= '0' && *at <= '9') significand = significand * 10 + (uint64_t)(*at - '0');
    return (Scientific){significand, atoi(at + 1) - (digits - 1)};
}

/* The number is 0.digits times 10 ** point. */
typedef struct {
    uint8_t digits[20];
    int count, point;
} Digits;

static Digits digits_of(Scientific number) {
    for (; number.significand % 10000 == 0; number.exponent += 4) number.significand /= 10000;
    for (; number.significand % 10 == 0; number.exponent++) number.significand /= 10;
    Digits found;
    found.count = (int)(put_unsigned(found.digits, number.significand) - found.digits);
    found.point = found.count + number.exponent;
    return found;
}

static uint8_t *put_fixed(uint8_t *to, const Digits *number) {
    int end = number->count > number->point ? number->count : number->point;
    for (int i = number->point > 0 ? 0 : number->point - 1; i < end; i++) {
        if (i == number->point) *to++ = '.';
        *to++ = i >= 0 && i < number->count ? number->digits[i] : '0';
    }
    return to;
}

static uint8_t *put_scientific(uint8_t *to, Digits number) {
    int exponent = number.point - 1;
    number.point = 1;
    to = put_fixed(to, &number);
    *to++ = 'e';
    if (exponent < 0) *to++ = '-';
    return put_unsigned(to, (uint64_t)abs(exponent));
}

static uint8_t *put_positive(uint8_t *to, double number, int width) {
    Digits all = digits_of(shortest(number));
    if (all.point > -MAX_FIXED_PLACES && (all.point <= MAX_FIXED_PLACES || all.point < all.count)) {
        uint8_t *end = put_fixed(to, &all);
        if (end - to <= width) return end;
    }
    uint8_t *end = put_scientific(to, all);
    int excess = (int)(end - to) - width;
    return excess > 0 ? put_scientific(to, digits_of(rounded(number, all.count - excess))) : end;
}

static double read_double(const uint8_t *at, size_t size) {
    union { uint32_t bits; float number; } narrow = {(uint32_t)little_endian(at, 4)};
    union { uint64_t bits; double number; } wide = {little_endian(at, size)};
    return size == 4 ? narrow.number : wide.number;
}

uint8_t *put_double(uint8_t *to, const uint8_t *at, size_t size, int width, bool has_signed_zero) {
    double number = read_double(at, size);
    if (!isfinite(number)) return NULL;
    if (number < 0 || (signbit(number) && has_signed_zero)) {
        *to++ = '-';
        width--;
    }
    return number == 0 ? put_digits(to, 0, 1) : put_positive(to, fabs(number), width);
}
