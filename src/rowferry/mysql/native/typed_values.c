#include "typed_values.h"

#include <stdio.h>

#define MICROSECONDS_IN_A_DAY 86400000000u
#define DAYS_FROM_MARCH_OF_YEAR_ZERO_TO_1970 719468

typedef struct {
    unsigned year, month, day;
    uint64_t microseconds;
} Unpacked;

static inline Unpacked unpacked(const Column *column, Py_ssize_t row) {
    uint64_t packed = ((const uint64_t *)column->data)[row];
    unsigned day = (unsigned)(packed / MICROSECONDS_IN_A_DAY);
    return (Unpacked){day / 32 / 13, day / 32 % 13, day % 32, packed % MICROSECONDS_IN_A_DAY};
}

static inline bool is_in_calendar(Unpacked time) {
    static const uint8_t days_in[] = {0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (!time.year || time.year > 9999 || !time.day) return false;
    if (time.day <= days_in[time.month]) return true;
    return time.month == 2 && time.day == 29 && time.year % 4 == 0 && (time.year % 100 || time.year % 400 == 0);
}

/* Counts in years that begin in March, so that a leap day is a year's last. */
static inline int32_t days_since_1970(Unpacked time) {
    unsigned year = time.year - (time.month < 3), month = (time.month + 9) % 12;
    unsigned days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + time.day - 1;
    return (int32_t)days - DAYS_FROM_MARCH_OF_YEAR_ZERO_TO_1970;
}

bool times_to_epoch(Column *column, Py_ssize_t rows, bool as_days) {
    for (Py_ssize_t row = 0; row < rows; row++)
        if (column_is_valid(column, row) && !is_in_calendar(unpacked(column, row))) return false;
    for (Py_ssize_t row = 0; row < rows; row++) {
        Unpacked time = unpacked(column, row);
        int32_t days = column_is_valid(column, row) ? days_since_1970(time) : 0;
        int64_t microseconds = days * (int64_t)MICROSECONDS_IN_A_DAY + (int64_t)time.microseconds;
        if (as_days) memcpy(column->data + row * 4, &days, 4);
        else memcpy(column->data + row * 8, &microseconds, 8);
    }
    column->size = (size_t)rows * (as_days ? 4 : 8);
    return true;
}

bool times_to_text(const Column *column, Py_ssize_t rows, int length, Column *text) {
    if (!column_begin(text, rows)) return false;
    for (Py_ssize_t row = 0; row < rows; row++) {
        Unpacked time = unpacked(column, row);
        unsigned seconds = (unsigned)(time.microseconds / 1000000);
        char printed[64];
        snprintf(printed, sizeof printed, "%04u-%02u-%02u %02u:%02u:%02u.%06u", time.year, time.month, time.day,
                 seconds / 3600, seconds / 60 % 60, seconds % 60, (unsigned)(time.microseconds % 1000000));
        if (!column_append(text, row, column_is_valid(column, row) ? printed : NULL, (size_t)length)) return false;
    }
    return true;
}

bool decimal_parse(const char *text, size_t length, int precision, int scale, __int128 *digits) {
    const char *end = text + length, *point = scale ? end - scale - 1 : end;
    bool is_negative = length && *text == '-';
    text += is_negative;
    if (point <= text || (scale && *point != '.')) return false;
    while (text < point && *text == '0') text++;
    if (point - text > precision - scale) return false;
    __int128 value = 0;
    for (; text < end; text++) {
        if (text == point) continue;
        if (*text < '0' || *text > '9') return false;
        value = value * 10 + (*text - '0');
    }
    *digits = is_negative ? -value : value;
    return true;
}
