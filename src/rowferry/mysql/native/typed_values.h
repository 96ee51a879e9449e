/* Turns the values of MySQL's binary protocol into Arrow's. */
#pragma once
#include "column.h"

/* The leading fields of MYSQL_TIME. */
typedef struct {
    unsigned year, month, day, hour, minute, second;
    unsigned long microsecond;
} Time;

/* Keeps each field as it is, so that a date which is in no calendar can still be printed. */
static inline uint64_t time_packed(const Time *time) {
    uint64_t day = ((uint64_t)time->year * 13 + time->month) * 32 + time->day;
    return (((day * 24 + time->hour) * 60 + time->minute) * 60 + time->second) * 1000000 + time->microsecond;
}

/* These take a column of packed times. The first changes nothing and returns false unless all are in the calendar. */
bool times_to_epoch(Column *column, Py_ssize_t rows, bool as_days);
bool times_to_text(const Column *column, Py_ssize_t rows, int length, Column *text);

/* Returns false unless the text has exactly this scale, and at most this precision. */
bool decimal_parse(const char *text, size_t length, int precision, int scale, __int128 *digits);
