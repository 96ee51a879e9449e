/* Reads an unbuffered mysqlclient result. Each column comes back as the text that the server sent. */
#include "column.h"

#include <dlfcn.h>

/* The leading fields of mysqlclient's result object. They are checked before they are trusted. */
typedef struct {
    PyObject_HEAD
    PyObject *connection;
    void *result;
    int field_count;
    int unbuffered;
} DriverResult;

static char **(*fetch_row)(void *);
static unsigned long *(*fetch_lengths)(void *);
static PyObject *result_type;

bool text_rows_bind(PyObject *driver, void *library) {
    fetch_row = dlsym(library, "mysql_fetch_row");
    fetch_lengths = dlsym(library, "mysql_fetch_lengths");
    result_type = PyObject_GetAttrString(driver, "result");
    return fetch_row && fetch_lengths && result_type;
}

/* Returns the number of rows read, or -1 when memory ran out. */
static Py_ssize_t fill(void *result, Column *columns, int count, Py_ssize_t max_rows, size_t max_bytes, bool *ended) {
    for (int i = 0; i < count; i++)
        if (!column_begin(&columns[i], max_rows)) return -1;
    Py_ssize_t rows = 0;
    for (size_t bytes = 0; rows < max_rows && bytes < max_bytes; rows++) {
        char **values = fetch_row(result);
        if ((*ended = !values)) break;
        unsigned long *lengths = fetch_lengths(result);
        for (int i = 0; i < count; i++) {
            if (!column_append(&columns[i], rows, values[i], lengths[i])) return -1;
            bytes += lengths[i] + sizeof(int32_t);
        }
    }
    return rows;
}

PyObject *text_rows_fetch(PyObject *module, PyObject *args) {
    PyObject *connection, *object;
    int count;
    bool ended = false;
    Py_ssize_t max_rows, max_bytes, rows;
    if (!PyArg_ParseTuple(args, "OO!inn", &connection, result_type, &object, &count, &max_rows, &max_bytes))
        return NULL;
    DriverResult *driver = (DriverResult *)object;
    if (driver->connection != connection || !driver->result || driver->field_count != count || !driver->unbuffered)
        return PyErr_Format(PyExc_RuntimeError, "This mysqlclient is not a version that rowferry supports.");
    if (max_rows < 1 || max_bytes < 1) return PyErr_Format(PyExc_ValueError, "The limits must be positive.");
    Column *columns = calloc((size_t)count, sizeof(Column));
    if (!columns) return PyErr_NoMemory();
    Py_BEGIN_ALLOW_THREADS
    rows = fill(driver->result, columns, count, max_rows, (size_t)max_bytes, &ended);
    Py_END_ALLOW_THREADS
    PyObject *list = rows < 0 ? PyErr_NoMemory() : PyList_New(count);
    for (int i = 0; i < count; i++) {
        PyObject *buffers = list ? column_buffers(&columns[i], rows, true) : NULL;
        if (!buffers || PyList_SetItem(list, i, buffers) < 0) Py_CLEAR(list);
        column_free(&columns[i]);
    }
    free(columns);
    return list ? Py_BuildValue("nNN", rows, PyBool_FromLong(ended), list) : NULL;
}
