# cython: auto_pickle=False
"""Lets a socket read straight into a bytes object, which Python has no means for. That saves a copy of each read."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.ref cimport Py_XDECREF, PyObject
from libc.string cimport memcpy

cdef extern from "Python.h":
    PyObject* new_bytes "PyBytes_FromStringAndSize"(const char* text, Py_ssize_t size) except NULL
    char* text_of "PyBytes_AS_STRING"(PyObject* data)
    int resize_bytes "_PyBytes_Resize"(PyObject** data, Py_ssize_t size) except -1


@cython.final
cdef class ReadBlock:
    cdef PyObject* data  # a bytes object that nothing else refers to, or NULL once it is finished
    cdef Py_ssize_t before, room

    def __cinit__(self, bytes before not None, Py_ssize_t room):
        if room <= 0:
            raise ValueError("a block needs room")
        self.before, self.room = len(before), room
        self.data = new_bytes(NULL, self.before + room)
        memcpy(text_of(self.data), <const char*>before, self.before)

    def __dealloc__(self):
        Py_XDECREF(self.data)

    def __len__(self):
        return self.room

    def __getbuffer__(self, Py_buffer* view, int flags):
        if self.data == NULL:
            raise BufferError("the block is finished")
        PyBuffer_FillInfo(view, self, text_of(self.data) + self.before, self.room, False, flags)

    def finish(self, Py_ssize_t size):
        if self.data == NULL or not 0 < size <= self.room:
            raise ValueError("the block is finished, or has no such size")
        resize_bytes(&self.data, self.before + size)
        data = <bytes>self.data
        Py_XDECREF(self.data)
        self.data = NULL
        return data
