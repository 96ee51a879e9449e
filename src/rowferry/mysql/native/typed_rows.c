/* Reads a query through the binary protocol, which spares the server printing each number, and us parsing it. */
#include "typed_values.h"

#include <dlfcn.h>

/* MYSQL_BIND, as MariaDB's library and Oracle's both have it. Their headers are not used, so one wheel serves both. */
typedef struct {
    unsigned long *length;
    char *is_null;
    void *buffer;
    char *is_cut;
    void *internal[4];
    unsigned long buffer_length, offset, length_value;
    unsigned flags, pack_length;
    int buffer_type;
    char is_cut_value, is_unsigned, long_data_used, is_null_value;
    void *extension;
} Bind;

enum { AS_DOUBLE = 5, AS_BIGINT = 8, AS_DATETIME = 12, AS_STRING = 254 };
enum { FETCHED = 0, NO_MORE_ROWS = 100, FETCHED_IN_PART = 101 };
/* The same list as `Kind` in ../formats.py. */
typedef enum { BYTES, SIGNED, UNSIGNED, REAL, DOUBLE, DECIMAL, DATE, TIMESTAMP } Kind;
typedef enum { FULL, ENDED, FAILED, UNEXPECTED, OUT_OF_MEMORY } Outcome;

#define SHORT_VALUE 512 /* a longer one is fetched straight into its column */
#define CAPSULE "rowferry.statement"

typedef struct {
    Kind kind;
    int size, scale; /* an integer's bytes, a decimal's precision and scale, or the length of a printed time */
    unsigned long length;
    char is_null, is_cut;
    union {
        int64_t integer;
        double real;
        Time time;
        char text[SHORT_VALUE];
    } value;
    Column column;
} Field;

typedef struct {
    PyObject *connection; /* which the handle points into */
    void *native, *handle;
    Py_ssize_t count, max_rows;
    Field *fields;
    Bind *binds;
} Statement;

static struct {
    void *(*init)(void *);
    int (*prepare)(void *, const char *, unsigned long), (*execute)(void *), (*fetch)(void *);
    int (*fetch_column)(void *, Bind *, unsigned, unsigned long);
    char (*bind_result)(void *, Bind *), (*close)(void *);
    unsigned (*field_count)(void *), (*error_code)(void *), (*connection_error_code)(void *);
    const char *(*error_text)(void *), *(*connection_error_text)(void *);
} stmt;

bool typed_rows_bind(void *library) {
    return (stmt.init = dlsym(library, "mysql_stmt_init")) && (stmt.prepare = dlsym(library, "mysql_stmt_prepare")) &&
           (stmt.execute = dlsym(library, "mysql_stmt_execute")) && (stmt.fetch = dlsym(library, "mysql_stmt_fetch")) &&
           (stmt.fetch_column = dlsym(library, "mysql_stmt_fetch_column")) &&
           (stmt.bind_result = dlsym(library, "mysql_stmt_bind_result")) &&
           (stmt.close = dlsym(library, "mysql_stmt_close")) &&
           (stmt.field_count = dlsym(library, "mysql_stmt_field_count")) &&
           (stmt.error_code = dlsym(library, "mysql_stmt_errno")) &&
           (stmt.error_text = dlsym(library, "mysql_stmt_error")) &&
           (stmt.connection_error_code = dlsym(library, "mysql_errno")) &&
           (stmt.connection_error_text = dlsym(library, "mysql_error"));
}

static Bind bind_of(Field *field) {
    Kind kind = field->kind;
    int type = kind == SIGNED || kind == UNSIGNED  ? AS_BIGINT
               : kind == REAL || kind == DOUBLE    ? AS_DOUBLE
               : kind == DATE || kind == TIMESTAMP ? AS_DATETIME
                                                   : AS_STRING;
    return (Bind){.length = &field->length, .is_null = &field->is_null, .is_cut = &field->is_cut,
                  .buffer = &field->value, .buffer_length = SHORT_VALUE, .buffer_type = type,
                  .is_unsigned = kind == UNSIGNED};
}

static size_t width_of(const Field *field) {
    return field->kind == REAL ? 4 : field->kind == DECIMAL ? 16 : field->kind <= UNSIGNED ? (size_t)field->size : 8;
}

static Outcome take_bytes(Statement *statement, unsigned number, Py_ssize_t row) {
    Field *field = &statement->fields[number];
    Column *column = &field->column;
    if (field->is_null || field->length <= SHORT_VALUE)
        return column_append(column, row, field->is_null ? NULL : field->value.text, field->length) ? FULL : OUT_OF_MEMORY;
    unsigned long length = field->length;
    Bind whole = {.length = &length, .is_null = &field->is_null, .is_cut = &field->is_cut,
                  .buffer = column_extend(column, length), .buffer_length = length, .buffer_type = AS_STRING};
    if (!whole.buffer) return OUT_OF_MEMORY;
    column_set_valid(column, row);
    column->offsets[row + 1] = (int32_t)column->size;
    return stmt.fetch_column(statement->handle, &whole, number, 0) ? FAILED : FULL;
}

/* A value that is not what the catalog promised is never cut or rounded to fit. */
static Outcome take_fixed(Field *field, Py_ssize_t row) {
    size_t width = width_of(field);
    char *place = column_extend(&field->column, width);
    if (!place) return OUT_OF_MEMORY;
    union {
        __int128 integer; /* a narrower one is its first bytes */
        float real;
        double wide_real;
    } out = {0};
    bool fits = field->is_null || !field->is_cut;
    if (!field->is_null) {
        column_set_valid(&field->column, row);
        switch (field->kind) {
        case SIGNED:
        case UNSIGNED:
            out.integer = field->kind == SIGNED ? (__int128)field->value.integer : (uint64_t)field->value.integer;
            fits &= width == 16 || out.integer >> (8 * width - 1) == out.integer >> 127;
            break;
        case REAL:
            fits &= (out.real = (float)field->value.real) == field->value.real;
            break;
        case DOUBLE:
            out.wide_real = field->value.real;
            break;
        case DECIMAL:
            fits = fits && decimal_parse(field->value.text, field->length, field->size, field->scale, &out.integer);
            break;
        default:
            out.integer = time_packed(&field->value.time);
            fits &= field->kind == TIMESTAMP || (uint64_t)out.integer % 86400000000u == 0;
        }
    }
    if (width == 8) memcpy(place, &out, 8); /* constant sizes need no call */
    else if (width == 4) memcpy(place, &out, 4);
    else if (width == 2) memcpy(place, &out, 2);
    else memcpy(place, &out, 16);
    return fits ? FULL : UNEXPECTED;
}

static Outcome fill(Statement *statement, size_t max_bytes, Py_ssize_t *rows) {
    for (Py_ssize_t i = 0; i < statement->count; i++)
        if (!column_begin(&statement->fields[i].column, statement->max_rows)) return OUT_OF_MEMORY;
    for (size_t bytes = 0; *rows < statement->max_rows && bytes < max_bytes; ++*rows) {
        int status = stmt.fetch(statement->handle);
        if (status != FETCHED && status != FETCHED_IN_PART)
            return status == NO_MORE_ROWS && !stmt.connection_error_code(statement->native) ? ENDED : FAILED;
        bytes = 0;
        for (unsigned i = 0; i < statement->count; i++) {
            Field *field = &statement->fields[i];
            Outcome outcome = field->kind == BYTES ? take_bytes(statement, i, *rows) : take_fixed(field, *rows);
            if (outcome != FULL) return outcome;
            bytes += field->column.size;
        }
    }
    return FULL;
}

/* A column of times comes as text if one is in no calendar, so that it is judged as it is on every other path. */
static PyObject *buffers_of(Field *field, Py_ssize_t rows) {
    bool is_time = field->kind == DATE || field->kind == TIMESTAMP;
    if (!is_time || times_to_epoch(&field->column, rows, field->kind == DATE))
        return column_buffers(&field->column, rows, field->kind == BYTES);
    Column text = {0};
    bool is_printed = times_to_text(&field->column, rows, field->size, &text);
    PyObject *buffers = is_printed ? column_buffers(&text, rows, true) : PyErr_NoMemory();
    column_free(&text);
    return buffers;
}

static void close_handle(Statement *statement) {
    if (statement->handle) stmt.close(statement->handle);
    statement->handle = NULL;
}

/* Closing would first read any rows that are left, so whoever gives up on a statement closes its connection first. */
static void destroy(PyObject *capsule) {
    Statement *statement = PyCapsule_GetPointer(capsule, CAPSULE);
    close_handle(statement);
    for (Py_ssize_t i = 0; statement->fields && i < statement->count; i++) column_free(&statement->fields[i].column);
    Py_XDECREF(statement->connection);
    free(statement->fields);
    free(statement->binds);
    free(statement);
}

static PyObject *raise_for(Statement *statement, Outcome outcome) {
    if (outcome == OUT_OF_MEMORY) return PyErr_NoMemory();
    if (outcome == UNEXPECTED) return PyErr_Format(PyExc_ValueError, "a column is not of its type");
    /* MariaDB's library leaves an error among the rows on the connection alone. */
    void *handle = statement->handle, *native = statement->native;
    PyObject *failure = stmt.error_code(handle)
                            ? Py_BuildValue("Iy", stmt.error_code(handle), stmt.error_text(handle))
                            : Py_BuildValue("Iy", stmt.connection_error_code(native), stmt.connection_error_text(native));
    close_handle(statement); /* no rows are left after an error, and the connection may be used again */
    if (failure) PyErr_SetObject(PyExc_RuntimeError, failure);
    Py_XDECREF(failure);
    return NULL;
}

static Outcome start(Statement *statement, const char *sql, Py_ssize_t length) {
    void *handle = statement->handle = stmt.init(statement->native);
    if (!handle) return OUT_OF_MEMORY;
    if (stmt.prepare(handle, sql, (unsigned long)length) || stmt.execute(handle)) return FAILED;
    if (stmt.field_count(handle) != statement->count) return UNEXPECTED;
    return stmt.bind_result(handle, statement->binds) ? FAILED : FULL;
}

static bool describe(Statement *statement, PyObject *formats) {
    statement->fields = calloc((size_t)statement->count, sizeof(Field));
    statement->binds = calloc((size_t)statement->count, sizeof(Bind));
    if (!statement->fields || !statement->binds) return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < statement->count; i++) {
        Field *field = &statement->fields[i];
        if (!PyArg_ParseTuple(PyList_GetItem(formats, i), "iii", &field->kind, &field->size, &field->scale)) return false;
        statement->binds[i] = bind_of(field);
    }
    return true;
}

PyObject *typed_rows_execute(PyObject *module, PyObject *args) {
    PyObject *connection, *capsule, *formats;
    const char *sql;
    Py_ssize_t length, max_rows;
    if (!PyArg_ParseTuple(args, "OOs#O!n", &connection, &capsule, &sql, &length, &PyList_Type, &formats, &max_rows))
        return NULL;
    void *native = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
    Statement *statement = native ? calloc(1, sizeof(Statement)) : NULL;
    if (!statement) return native ? PyErr_NoMemory() : NULL;
    *statement = (Statement){
        .connection = Py_NewRef(connection), .native = native, .count = PyList_Size(formats), .max_rows = max_rows};
    PyObject *result = PyCapsule_New(statement, CAPSULE, destroy);
    Outcome outcome = FULL;
    if (result && describe(statement, formats)) {
        Py_BEGIN_ALLOW_THREADS
        outcome = start(statement, sql, length);
        Py_END_ALLOW_THREADS
        if (outcome == FULL) return result;
        raise_for(statement, outcome);
    }
    Py_XDECREF(result);
    return NULL;
}

PyObject *typed_rows_fetch(PyObject *module, PyObject *args) {
    PyObject *capsule;
    Py_ssize_t max_bytes, rows = 0;
    Statement *statement = PyArg_ParseTuple(args, "On", &capsule, &max_bytes) ? PyCapsule_GetPointer(capsule, CAPSULE) : NULL;
    if (!statement) return NULL;
    if (!statement->handle) return PyErr_Format(PyExc_TypeError, "The statement has ended.");
    Outcome outcome;
    Py_BEGIN_ALLOW_THREADS
    if ((outcome = fill(statement, (size_t)max_bytes, &rows)) == ENDED) close_handle(statement);
    Py_END_ALLOW_THREADS
    if (outcome > ENDED) return raise_for(statement, outcome);
    PyObject *list = PyList_New(statement->count);
    for (Py_ssize_t i = 0; list && i < statement->count; i++) {
        PyObject *buffers = buffers_of(&statement->fields[i], rows);
        if (!buffers || PyList_SetItem(list, i, buffers) < 0) Py_CLEAR(list);
    }
    return list ? Py_BuildValue("nNN", rows, PyBool_FromLong(outcome == ENDED), list) : NULL;
}
