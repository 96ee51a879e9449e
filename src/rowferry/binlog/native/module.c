/* The decoder's face to Python; _decoder.pyi describes it. Reading and decoding run without the GIL. */
#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <dlfcn.h>

#include "crc32.h"
#include "decoder.h"
#include "transport.h"

#define READER_CAPSULE "rowferry.binlog._decoder.reader"
#define CONNECTION_CAPSULE "_mysql.connection.native_connection"

typedef struct {
    Decoder *decoder;
    void *connection;
    PyObject *open_stream, *stream;
    PyThreadState *thread; /* while `fill` runs */
} Reader;

static const char *const OUTCOMES[] = {
    [CHUNK_FULL] = "full",     [GOAL_REACHED] = "reached",  [DUMP_ENDED] = "ended",      [DUMP_FAILED] = "failed",
    [MISPLACED] = "misplaced", [OTHER_FILE] = "other_file", [EVENT_REFUSED] = "refused",
};

static Outcome next_event(void *context, Bytes *event) {
    return transport_next_event(((Reader *)context)->connection, event);
}

/* The stream reads the connection's own buffer, since a compressed transaction may take a gigabyte. */
static bool open_compressed(void *context, const char *codec, Bytes compressed) {
    Reader *reader = context;
    PyEval_RestoreThread(reader->thread);
    Py_CLEAR(reader->stream);
    PyErr_Clear(); /* the decoder goes on after a column's value that could not be decompressed */
    PyObject *view = PyMemoryView_FromMemory((char *)compressed.at, (Py_ssize_t)compressed.size, PyBUF_READ);
    if (view) reader->stream = PyObject_CallFunction(reader->open_stream, "sN", codec, view);
    PyEval_SaveThread();
    return reader->stream;
}

static ptrdiff_t decompress(void *context, uint8_t *into, size_t room) {
    Reader *reader = context;
    PyEval_RestoreThread(reader->thread);
    char *bytes;
    Py_ssize_t size = -1;
    PyObject *block = PyObject_CallMethod(reader->stream, "read", "n", (Py_ssize_t)room);
    if (block && PyBytes_AsStringAndSize(block, &bytes, &size) == 0 && (size_t)size <= room)
        memcpy(into, bytes, (size_t)size);
    else
        size = -1;
    Py_XDECREF(block);
    PyEval_SaveThread();
    return size;
}

static void free_reader(PyObject *capsule) {
    Reader *reader = PyCapsule_GetPointer(capsule, READER_CAPSULE);
    if (reader->decoder) decoder_free(reader->decoder);
    Py_XDECREF(reader->open_stream);
    Py_XDECREF(reader->stream);
    free(reader);
}

static PyObject *new(PyObject *module, PyObject *args) {
    Bytes description;
    PyObject *open_stream;
    if (!PyArg_ParseTuple(args, "y#O", &description.at, &description.size, &open_stream)) return NULL;
    Reader *reader = calloc(1, sizeof(Reader));
    PyObject *capsule = reader ? PyCapsule_New(reader, READER_CAPSULE, free_reader) : PyErr_NoMemory();
    if (!capsule) {
        free(reader);
        return NULL;
    }
    reader->open_stream = Py_NewRef(open_stream);
    reader->decoder = decoder_new((Host){reader, next_event, open_compressed, decompress}, description);
    if (reader->decoder) return capsule;
    Py_DECREF(capsule);
    return PyErr_Format(PyExc_ValueError, "The description of the tables is invalid.");
}

static Reader *reader_on(PyObject *capsule, PyObject *connection) {
    Reader *reader = PyCapsule_GetPointer(capsule, READER_CAPSULE);
    if (reader && reader->thread) {
        PyErr_SetString(PyExc_RuntimeError, "Another thread is using this decoder.");
        return NULL;
    }
    return reader && (reader->connection = PyCapsule_GetPointer(connection, CONNECTION_CAPSULE)) ? reader : NULL;
}

static PyObject *begin(PyObject *module, PyObject *args) {
    PyObject *capsule, *connection;
    DumpRequest request;
    unsigned long long file_number, offset, clock, latest_by_server, latest_by_us;
    long long file_created;
    int is_one_transaction, is_by_gtid, knows_gtids, may_learn_gtids;
    if (!PyArg_ParseTuple(args, "OO(y#Iy#)(KKppLppKKK)", &capsule, &connection, &request.file.at, &request.file.size,
                          &request.offset, &request.gtids.at, &request.gtids.size, &file_number, &offset,
                          &is_one_transaction, &is_by_gtid, &file_created, &knows_gtids, &may_learn_gtids, &clock,
                          &latest_by_server, &latest_by_us))
        return NULL;
    Reader *reader = reader_on(capsule, connection);
    if (!reader) return NULL;
    if (!transport_supports(reader->connection)) return Py_NewRef(Py_None);
    decoder_begin(reader->decoder, (Goal){file_number, offset, is_one_transaction, is_by_gtid, file_created,
                                          knows_gtids, may_learn_gtids, clock, latest_by_server, latest_by_us});
    reader->thread = PyEval_SaveThread();
    bool is_sent = transport_request(reader->connection, request);
    PyEval_RestoreThread(reader->thread);
    reader->thread = NULL;
    return PyBool_FromLong(is_sent);
}

static PyObject *bytes_of(const void *at, size_t size) { return PyBytes_FromStringAndSize(at, (Py_ssize_t)size); }

/* Takes the item's reference, and drops the list if either is NULL. */
static void append(PyObject **list, PyObject *item) {
    if (!item || PyList_Append(*list, item) < 0) Py_CLEAR(*list);
    Py_XDECREF(item);
}

static PyObject *columns_of(const Changes *changes) {
    PyObject *list = PyList_New(0);
    for (const TextColumn *column = changes->columns; list && column < changes->columns + changes->width; column++)
        append(&list, Py_BuildValue("NNN", bytes_of(column->validity, (changes->count + 7) / 8),
                                    bytes_of(column->offsets, (changes->count + 1) * sizeof(int32_t)),
                                    bytes_of(column->data.data, column->data.size)));
    return list;
}

static PyObject *changes_of(const Chunk *chunk) {
    PyObject *list = PyList_New(0);
    for (const Changes *changes = chunk->changes; list && changes; changes = changes->next)
        if (changes->count)
            append(&list, Py_BuildValue("INNNN", changes->table, columns_of(changes),
                                        bytes_of(changes->sequence, changes->count * sizeof(int64_t)),
                                        bytes_of(changes->actions, changes->count),
                                        bytes_of(changes->logged_at, changes->count * sizeof(uint64_t))));
    return list;
}

static PyObject *transaction_of(Transaction transaction, Bytes file) {
    return Py_BuildValue("LNKK", (long long)transaction.start, bytes_of(file.at, file.size),
                         (unsigned long long)transaction.offset, (unsigned long long)transaction.logged_at);
}

static PyObject *notices_of(const Chunk *chunk) {
    PyObject *list = PyList_New(0);
    Cursor texts = {chunk->texts.data, chunk->texts.size, false};
    for (size_t i = 0; list && i < chunk->notices.size / sizeof(Notice); i++) {
        const Notice *notice = (const Notice *)chunk->notices.data + i;
        Bytes file = take_bytes(&texts, notice->file_size), database = take_bytes(&texts, notice->database_size);
        Bytes text = take_bytes(&texts, notice->text_size);
        append(&list, Py_BuildValue("sLNNNI", notice->kind, (long long)notice->sequence,
                                    transaction_of(notice->transaction, file), bytes_of(text.at, text.size),
                                    bytes_of(database.at, database.size), notice->subject));
    }
    return list;
}

static PyObject *report_of(const Decoder *decoder, Outcome outcome) {
    const Progress *progress = &decoder->progress;
    const Chunk *chunk = &decoder->chunk;
    const Gtids *gtids = &decoder->gtids;
    bool is_open = progress->stage != BETWEEN_TRANSACTIONS;
    return Py_BuildValue(
        "szKNNKILKNNNNNN", OUTCOMES[outcome], progress->problem, (unsigned long long)progress->event_offset,
        PyBool_FromLong(progress->has_read_transaction), bytes_of(progress->file.name, progress->file.name_size),
        (unsigned long long)progress->boundary, progress->file_created, (long long)chunk->sequence,
        (unsigned long long)chunk->transaction.logged_at,
        is_open ? transaction_of(chunk->transaction, chunk->file) : Py_NewRef(Py_None),
        PyBool_FromLong(gtids->are_known), bytes_of(gtids->previous.data, gtids->previous.size),
        bytes_of(gtids->runs.data, gtids->runs.size), changes_of(chunk), notices_of(chunk));
}

static PyObject *fill(PyObject *module, PyObject *args) {
    PyObject *capsule, *connection;
    long long sequence;
    Py_ssize_t chunk_size;
    if (!PyArg_ParseTuple(args, "OOLn", &capsule, &connection, &sequence, &chunk_size)) return NULL;
    Reader *reader = reader_on(capsule, connection);
    if (!reader) return NULL;
    Decoder *decoder = reader->decoder;
    decoder->chunk.sequence = sequence;
    reader->thread = PyEval_SaveThread();
    Outcome outcome = decoder_fill(decoder, (size_t)chunk_size);
    PyEval_RestoreThread(reader->thread);
    reader->thread = NULL;

    /* A stream's complaint about its bytes is already the decoder's `problem`. */
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_MemoryError)) PyErr_Clear();
    if (decoder->progress.problem == NO_MEMORY) PyErr_NoMemory();
    PyObject *report = PyErr_Occurred() ? NULL : report_of(decoder, outcome);
    decoder_clear(decoder);
    return report;
}

static int bind_driver(void) {
    PyObject *driver = PyImport_ImportModule("MySQLdb._mysql");
    PyObject *file = driver ? PyModule_GetFilenameObject(driver) : NULL;
    PyObject *path = file ? PyUnicode_EncodeFSDefault(file) : NULL;
    Py_XDECREF(driver);
    Py_XDECREF(file);
    if (!path) return -1;
    /* A library that cannot dump is refused by `begin`, since the other modes work with it. */
    void *library = dlopen(PyBytes_AsString(path), RTLD_NOW | RTLD_NOLOAD);
    if (library) transport_bind(library);
    Py_DECREF(path);
    return 0;
}

static PyMethodDef methods[] = {
    {"new", new, METH_VARARGS, "new(description, open_stream)"},
    {"begin", begin, METH_VARARGS, "begin(decoder, connection, request, goal)"},
    {"fill", fill, METH_VARARGS, "fill(decoder, connection, sequence, chunk_size)"},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_decoder", NULL, -1, methods};

PyMODINIT_FUNC PyInit__decoder(void) {
    crc32_prepare();
    return bind_driver() < 0 ? NULL : PyModule_Create(&definition);
}
