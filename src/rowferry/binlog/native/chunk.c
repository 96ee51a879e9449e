#include "chunk.h"

/* What a column and a notice cost even when they are empty. Counting it bounds how many a chunk can have. */
#define COLUMN_OVERHEAD 1024
#define NOTICE_OVERHEAD 1024

const char NO_MEMORY[] = "needs more memory than there is";
const char CUT_SHORT[] = "is shorter than its contents";

static bool grow(Changes *changes) {
    size_t capacity = changes->capacity ? changes->capacity * 2 : 16;
    int64_t *sequence = realloc(changes->sequence, capacity * sizeof *sequence);
    if (sequence) changes->sequence = sequence;
    int8_t *actions = realloc(changes->actions, capacity);
    if (actions) changes->actions = actions;
    uint64_t *logged_at = realloc(changes->logged_at, capacity * sizeof *logged_at);
    if (logged_at) changes->logged_at = logged_at;
    if (!sequence || !actions || !logged_at) return false;
    for (TextColumn *column = changes->columns; column < changes->columns + changes->width; column++) {
        uint8_t *validity = realloc(column->validity, capacity / 8);
        if (validity) column->validity = validity;
        int32_t *offsets = realloc(column->offsets, (capacity + 1) * sizeof *offsets);
        if (offsets) column->offsets = offsets;
        if (!validity || !offsets) return false;
        offsets[0] = 0;
    }
    changes->capacity = capacity;
    return true;
}

bool chunk_begin_change(Chunk *chunk, Changes *changes) {
    if (!changes->columns) {
        if (!(changes->columns = calloc(changes->width + 1, sizeof(TextColumn)))) return false;
        changes->next = chunk->changes;
        chunk->changes = changes;
        chunk->size += (changes->width + 1) * COLUMN_OVERHEAD;
    }
    return changes->count < changes->capacity || grow(changes);
}

void chunk_end_change(Chunk *chunk, Changes *changes, Action action, size_t text_size) {
    changes->logged_at[changes->count] = chunk->transaction.logged_at;
    changes->sequence[changes->count] = ++chunk->sequence;
    changes->actions[changes->count++] = (int8_t)action;
    chunk->size += text_size + changes->width * sizeof(int32_t) + 2 * sizeof(int64_t) + sizeof(int8_t);
}

void changes_truncate(Changes *changes, size_t count) {
    changes->count = count;
    for (size_t i = 0; changes->capacity && i < changes->width; i++)
        changes->columns[i].data.size = (size_t)changes->columns[i].offsets[count];
}

Problem chunk_notice(Chunk *chunk, const char *kind, uint32_t subject, Bytes database, Bytes text) {
    Notice notice = {kind, subject, ++chunk->sequence, chunk->transaction, chunk->file.size, database.size, text.size};
    chunk->size += NOTICE_OVERHEAD + text.size;
    bool is_added = buffer_append(&chunk->texts, chunk->file.at, chunk->file.size) &&
                    buffer_append(&chunk->texts, database.at, database.size) &&
                    buffer_append(&chunk->texts, text.at, text.size) &&
                    buffer_append(&chunk->notices, &notice, sizeof notice);
    return is_added ? NULL : NO_MEMORY;
}

/* Frees everything, or each table would keep buffers as large as the largest chunk that it has filled. */
void chunk_clear(Chunk *chunk) {
    for (Changes *changes; (changes = chunk->changes);) {
        for (size_t i = 0; i < changes->width; i++) {
            free(changes->columns[i].validity);
            free(changes->columns[i].offsets);
            buffer_free(&changes->columns[i].data);
        }
        free(changes->columns);
        free(changes->sequence);
        free(changes->actions);
        free(changes->logged_at);
        chunk->changes = changes->next;
        *changes = (Changes){.table = changes->table, .width = changes->width};
    }
    buffer_free(&chunk->notices);
    buffer_free(&chunk->texts);
    chunk->size = 0;
}
