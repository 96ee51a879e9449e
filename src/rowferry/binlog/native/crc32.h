/* The checksum that ends each event: zlib's CRC-32. */
#ifndef ROWFERRY_CRC32_H
#define ROWFERRY_CRC32_H

#include <stddef.h>
#include <stdint.h>

/* Call once, before any thread uses crc32_of. */
void crc32_prepare(void);
uint32_t crc32_of(const uint8_t *at, size_t size);

#endif
