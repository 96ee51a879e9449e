/* MariaDB's UUID, INET4 and INET6. */
#include "printing.h"

enum { INET6_GROUPS = 8 };

uint8_t *put_uuid(uint8_t *to, const uint8_t at[16]) {
    for (int i = 0; i < 16; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10) *to++ = '-';
        to = put_hex(to, at[i], LOWER_HEX);
    }
    return to;
}

uint8_t *put_inet4(uint8_t *to, const uint8_t at[4]) {
    for (int i = 0; i < 4; i++) {
        if (i) *to++ = '.';
        to = put_unsigned(to, at[i]);
    }
    return to;
}

static unsigned group_at(const uint8_t *address, int index) { return (unsigned)big_endian(address + 2 * index, 2); }

static uint8_t *put_group(uint8_t *to, unsigned group) {
    for (int shift = 12; shift >= 0; shift -= 4)
        if (group >> shift || !shift) *to++ = (uint8_t)LOWER_HEX[group >> shift & 15];
    return to;
}

uint8_t *put_inet6(uint8_t *to, const uint8_t at[16]) {
    /* The first of the longest runs of zeros becomes "::". Unlike RFC 5952, MariaDB does that to a single zero too. */
    int gap_start = 0, gap_end = 0;
    for (int i = 0, start = 0; i < INET6_GROUPS; i++) {
        if (group_at(at, i)) {
            start = i + 1;
        } else if (i + 1 - start > gap_end - gap_start) {
            gap_start = start;
            gap_end = i + 1;
        }
    }
    bool holds_inet4 = gap_start == 0 && (gap_end == 6 || (gap_end == 5 && group_at(at, 5) == 0xFFFF));
    for (int i = 0; i < INET6_GROUPS; i++) {
        if (i >= gap_start && i < gap_end) {
            if (i == 0) *to++ = ':';
            if (i == gap_start) *to++ = ':';
            continue;
        }
        if (i == 6 && holds_inet4) return put_inet4(to, at + 12);
        to = put_group(to, group_at(at, i));
        if (i < INET6_GROUPS - 1) *to++ = ':';
    }
    return to;
}
