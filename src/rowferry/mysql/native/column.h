/* One column of a chunk of rows, in Arrow's layout. Filling it needs no GIL, and makes no Python object. */
#pragma once
#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint8_t *validity;
    int32_t *offsets; /* unused if the values have one width */
    char *data;
    size_t size, capacity;
} Column;

/* Empties it, and keeps its memory for the next chunk. `max_rows` must be the same each time. */
bool column_begin(Column *column, Py_ssize_t max_rows);
bool column_grow(Column *column, size_t needed);
void column_free(Column *column);
/* Its validity, its offsets or None, and its data. */
PyObject *column_buffers(const Column *column, Py_ssize_t rows, bool has_offsets);

/* Returns where to write a value of this length, or NULL when memory ran out. */
static inline char *column_extend(Column *column, size_t length) {
    size_t needed = column->size + length;
    if (needed >= column->capacity && !column_grow(column, needed)) return NULL;
    column->size = needed;
    return column->data + needed - length;
}

static inline void column_set_valid(Column *column, Py_ssize_t row) {
    column->validity[row >> 3] |= (uint8_t)(1 << (row & 7));
}

static inline bool column_is_valid(const Column *column, Py_ssize_t row) {
    return column->validity[row >> 3] >> (row & 7) & 1;
}

/* `value` is NULL for SQL's NULL. */
static inline bool column_append(Column *column, Py_ssize_t row, const char *value, size_t length) {
    if (value) {
        char *place = column_extend(column, length);
        if (!place) return false;
        memcpy(place, value, length);
        column_set_valid(column, row);
    }
    column->offsets[row + 1] = (int32_t)column->size;
    return true;
}

/* Each reader takes its functions from the client library that the driver has loaded, so that the two agree. */
bool text_rows_bind(PyObject *driver, void *library);
PyObject *text_rows_fetch(PyObject *module, PyObject *args);
bool typed_rows_bind(void *library);
PyObject *typed_rows_execute(PyObject *module, PyObject *args);
PyObject *typed_rows_fetch(PyObject *module, PyObject *args);
