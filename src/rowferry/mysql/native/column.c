#include "column.h"

bool column_begin(Column *column, Py_ssize_t max_rows) {
    size_t validity_size = (size_t)max_rows / 8 + 1;
    if (!column->validity) column->validity = malloc(validity_size);
    if (!column->offsets) column->offsets = calloc((size_t)max_rows + 1, sizeof(int32_t));
    if (!column->validity || !column->offsets) return false;
    memset(column->validity, 0, validity_size);
    column->size = 0;
    return true;
}

bool column_grow(Column *column, size_t needed) {
    size_t capacity = needed + needed / 2 + 256;
    char *grown = needed > INT32_MAX ? NULL : realloc(column->data, capacity);
    if (!grown) return false;
    column->data = grown;
    column->capacity = capacity;
    return true;
}

void column_free(Column *column) {
    free(column->validity);
    free(column->offsets);
    free(column->data);
    *column = (Column){0};
}

PyObject *column_buffers(const Column *column, Py_ssize_t rows, bool has_offsets) {
    return Py_BuildValue("y#y#y#", (char *)column->validity, (rows + 7) / 8,
                         has_offsets ? (char *)column->offsets : NULL, (rows + 1) * (Py_ssize_t)sizeof(int32_t),
                         column->data ? column->data : "", (Py_ssize_t)column->size);
}
