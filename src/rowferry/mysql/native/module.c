/* Moves MySQL's rows into column buffers, which is where a pure-Python reader spends most of its time. */
#include "column.h"

#include <dlfcn.h>

static bool bind_driver(void) {
    PyObject *driver = PyImport_ImportModule("MySQLdb._mysql");
    PyObject *file = driver ? PyModule_GetFilenameObject(driver) : NULL;
    PyObject *path = file ? PyUnicode_EncodeFSDefault(file) : NULL;
    void *library = path ? dlopen(PyBytes_AsString(path), RTLD_NOW | RTLD_NOLOAD) : NULL;
    bool is_bound = library && text_rows_bind(driver, library) && typed_rows_bind(library);
    Py_XDECREF(driver);
    Py_XDECREF(file);
    Py_XDECREF(path);
    if (!is_bound && !PyErr_Occurred())
        PyErr_SetString(PyExc_ImportError, "mysqlclient hides its client library. Rebuild it against a shared one.");
    return is_bound;
}

static PyMethodDef methods[] = {
    {"fetch_text", text_rows_fetch, METH_VARARGS, NULL},
    {"execute", typed_rows_execute, METH_VARARGS, NULL},
    {"fetch_typed", typed_rows_fetch, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_columns", NULL, -1, methods};

PyMODINIT_FUNC PyInit__columns(void) { return bind_driver() ? PyModule_Create(&definition) : NULL; }
