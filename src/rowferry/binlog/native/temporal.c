/* Dates and times. A TIMESTAMP is printed in UTC. Zero dates, and days such as 31 February, are printed as stored. */
#include "printing.h"

enum { SECONDS_PER_DAY = 86400, MAX_HOURS = 838, JSON_FRACTION_BITS = 24 };

typedef struct {
    uint64_t year, month, day;
} Date;

typedef struct {
    uint64_t hour, minute, second, microsecond;
} Time;

static uint8_t *put_part(uint8_t *to, char separator, uint64_t number) {
    *to++ = (uint8_t)separator;
    return put_digits(to, number, 2);
}

static uint8_t *put_date(uint8_t *to, Date date) {
    if (date.year > 9999 || date.month > 12 || date.day > 31) return NULL;
    return put_part(put_part(put_digits(to, date.year, 4), '-', date.month), '-', date.day);
}

static uint8_t *put_time(uint8_t *to, bool is_negative, Time time, unsigned digits) {
    if (time.hour > MAX_HOURS || time.minute > 59 || time.second > 59 || time.microsecond > 999999) return NULL;
    if (is_negative) *to++ = '-';
    to = time.hour > 99 ? put_digits(to, time.hour, 3) : put_digits(to, time.hour, 2);
    to = put_part(put_part(to, ':', time.minute), ':', time.second);
    if (!digits) return to;
    *to++ = '.';
    put_digits(to, time.microsecond, MAX_FRACTION_DIGITS);
    return to + digits;
}

static uint8_t *put_datetime(uint8_t *to, Date date, Time time, unsigned digits) {
    if (time.hour > 23 || !(to = put_date(to, date))) return NULL;
    *to++ = ' ';
    return put_time(to, false, time, digits);
}

/* From the top: year * 13 + month, then 5 bits for the day, 5 for the hour, 6 for the minute and 6 for the second. */
static Date packed_date(uint64_t packed) { return (Date){(packed >> 22) / 13, (packed >> 22) % 13, packed >> 17 & 31}; }

static Time packed_time(uint64_t packed, uint64_t microsecond) {
    return (Time){packed >> 12, packed >> 6 & 63, packed & 63, microsecond};
}

static uint8_t *put_packed_datetime(uint8_t *to, uint64_t packed, uint64_t microsecond, unsigned digits) {
    return put_datetime(to, packed_date(packed), packed_time(packed & 0x1FFFF, microsecond), digits);
}

/* The formats from before MySQL 5.6 store the number that the digits spell, such as 235959. */
static Time spelled_time(uint64_t number) { return (Time){number / 10000, number / 100 % 100, number % 100, 0}; }

static Date date_after_epoch(uint32_t days) {
    /* In years that begin on 1 March, the leap day comes last, and five months always have 153 days. */
    uint32_t since_year_0 = days + 719468;
    uint32_t century = (4 * since_year_0 + 3) / 146097, of_century = (4 * since_year_0 + 3) % 146097 / 4;
    uint32_t year = 100 * century + (4 * of_century + 3) / 1461, of_year = (4 * of_century + 3) % 1461 / 4;
    uint32_t after_march = (5 * of_year + 2) / 153, day = (5 * of_year + 2) % 153 / 5 + 1;
    return (Date){year + (after_march >= 10), (after_march + 2) % 12 + 1, day};
}

static uint8_t *put_timestamp(uint8_t *to, uint64_t seconds, uint64_t microsecond, unsigned digits) {
    Date date = seconds || microsecond ? date_after_epoch((uint32_t)(seconds / SECONDS_PER_DAY)) : (Date){0};
    Time time = {seconds % SECONDS_PER_DAY / 3600, seconds / 60 % 60, seconds % 60, microsecond};
    return put_datetime(to, date, time, digits);
}

static uint64_t distance(uint64_t a, uint64_t b) { return a > b ? a - b : b - a; }

uint8_t *put_temporal(uint8_t *to, LoggedType logged, const uint8_t *at) {
    unsigned digits = logged.metadata[0];
    size_t tail = fraction_size(digits);
    /* Each byte of the fraction holds two digits. */
    uint64_t unit = tail <= 3 ? POWERS_OF_TEN[MAX_FRACTION_DIGITS - 2 * tail] : 0;
    switch (logged.type) {
    case TYPE_DATE: {
        uint64_t packed = little_endian(at, 3);
        return put_date(to, (Date){packed >> 9, packed >> 5 & 15, packed & 31});
    }
    case TYPE_DATETIME:
        return put_packed_datetime(to, big_endian(at, 5) ^ (uint64_t)1 << 39, big_endian(at + 5, tail) * unit, digits);
    case TYPE_TIMESTAMP: return put_timestamp(to, big_endian(at, 4), big_endian(at + 4, tail) * unit, digits);
    case TYPE_TIME: {
        /* A negative time is negated as a whole, together with its fraction. */
        uint64_t second = (uint64_t)1 << 8 * tail, zero = second << 23, stored = big_endian(at, 3 + tail);
        uint64_t length = distance(stored, zero);
        return put_time(to, stored < zero, packed_time(length >> 8 * tail, (length & (second - 1)) * unit), digits);
    }
    case TYPE_OLD_DATETIME: {
        uint64_t number = little_endian(at, 8), date = number / 1000000;
        return put_datetime(to, (Date){date / 10000, date / 100 % 100, date % 100}, spelled_time(number % 1000000), 0);
    }
    case TYPE_OLD_TIMESTAMP: return put_timestamp(to, little_endian(at, 4), 0, 0);
    case TYPE_OLD_TIME: {
        uint64_t zero = 1 << 23, stored = little_endian(at, 3) ^ zero;
        return put_time(to, stored < zero, spelled_time(distance(stored, zero)), 0);
    }
    default: return NULL;
    }
}

uint8_t *put_json_temporal(uint8_t *to, uint8_t type, const uint8_t at[8]) {
    uint64_t zero = (uint64_t)1 << 63, stored = little_endian(at, 8) ^ zero, length = distance(stored, zero);
    uint64_t packed = length >> JSON_FRACTION_BITS, microsecond = length % (1 << JSON_FRACTION_BITS);
    switch (type) {
    case TYPE_DATE: return put_date(to, packed_date(packed));
    case TYPE_OLD_TIME: return put_time(to, stored < zero, packed_time(packed, microsecond), MAX_FRACTION_DIGITS);
    default: return put_packed_datetime(to, packed, microsecond, MAX_FRACTION_DIGITS);
    }
}
