/* Events that hold compressed bytes: a whole transaction on MySQL, and a statement or some rows on MariaDB. */
#ifndef ROWFERRY_COMPRESSED_H
#define ROWFERRY_COMPRESSED_H

#include "events.h"

/* Replaces the end of a MariaDB event with its decompressed form, which lasts until the next call. */
Problem inflate_field(Decoder *decoder, Bytes *field);

/* Sets `is_in_payload`, which stays set until payload_take_event has given the last event and payload_end is called. */
Problem payload_open(Decoder *decoder, Cursor *event);
Problem payload_take_event(Decoder *decoder, Event *event);
Problem payload_end(Decoder *decoder);

/* Replaces a value of a COMPRESSED column, from its header on, with bytes that last until the next call. */
bool inflate_value(void *decoder, Bytes *value);

#endif
