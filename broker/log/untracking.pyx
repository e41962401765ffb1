"""Hides what the log keeps from Python's garbage collector, which is needed only for cycles.

A log of lone messages holds about a million objects, none of them in a cycle. Each collection that walked them
would pause the broker for tens of milliseconds. They are still freed when their last reference goes.
"""

from seshat.filters.batch cimport Batch
from seshat.overlay.envelope cimport Envelope

cdef extern from "Python.h":
    int PyObject_GC_IsTracked(object tracked)
    void PyObject_GC_UnTrack(void* tracked)


def untrack(holder, Envelope envelope not None):
    hide(holder)
    hide(envelope)
    hide_batch(envelope.batch)
    for column in envelope.columns.values():
        hide_batch(column)


cdef void hide_batch(Batch batch) noexcept:
    if batch is not None:
        hide(batch)
        hide(batch.bounds)
        hide_batch(batch.headers)


cdef inline void hide(tracked) noexcept:
    if PyObject_GC_IsTracked(tracked):
        PyObject_GC_UnTrack(<void*>tracked)
