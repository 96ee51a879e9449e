#include "crc32.h"

#define POLYNOMIAL 0xEDB88320u

/* slices[n][byte] is the remainder of the byte followed by n zero bytes, so eight bytes take one step. */
static uint32_t slices[8][256];

void crc32_prepare(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (int n = 0; n < 8; n++) {
            for (int bit = 0; bit < 8; bit++) remainder = remainder >> 1 ^ (remainder & 1 ? POLYNOMIAL : 0);
            slices[n][byte] = remainder;
        }
    }
}

uint32_t crc32_of(const uint8_t *at, size_t size) {
    uint32_t crc = UINT32_MAX;
    for (; size >= 8; at += 8, size -= 8) {
        uint32_t later = slices[3][at[4]] ^ slices[2][at[5]] ^ slices[1][at[6]] ^ slices[0][at[7]];
        crc ^= at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
        crc = later ^ slices[7][crc & 255] ^ slices[6][crc >> 8 & 255] ^ slices[5][crc >> 16 & 255] ^
              slices[4][crc >> 24];
    }
    for (; size; at++, size--) crc = crc >> 8 ^ slices[0][(crc ^ *at) & 255];
    return ~crc;
}
