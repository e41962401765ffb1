# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Arithmetic in floating point, with a bound on its error. A close call goes to the exact operator."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint32_t

from ..values.conversion cimport quantity_of
from ..values.quantity cimport NUMBER, UNREADABLE, Quantity
from .checks cimport UNSURE, Op, allows

from ...quantities import DIGITS, FURTHEST

cdef enum:
    REACH = 100  # powers of ten from 1

cdef double ROUNDING = 1e-14  # generous, for one conversion or operation
cdef double UNDERFLOW = 1e-300
cdef int64_t UNITS = FURTHEST + 2  # the `major` of a number from 1 to 10
cdef double[2 * REACH + 1] SCALES = [float(f"1e{power - DIGITS + 1}") for power in range(-REACH, REACH + 1)]

cdef struct Estimate:
    double value
    double error  # infinite, or not a number, if nothing can be said


cdef int compare_arithmetic(Message* message, const Check* check, size_t base) except -1 nogil:
    cdef Estimate left, right
    calculate(message, check.parts[0], base, &left)
    calculate(message, check.parts[1], base, &right)
    if fabs(left.value - right.value) > 2 * (left.error + right.error):
        return allows(check, 1 if left.value > right.value else -1)
    return UNSURE


cdef int calculate(Message* message, const Check* term, size_t base, Estimate* result) except -1 nogil:
    """A sum's parts are its terms, and each term's `kind` is the sign before it."""
    cdef Quantity quantity = term.bound
    cdef Estimate other
    cdef uint32_t index
    if term.op != Op.SUM:
        if term.op == Op.VARIABLE:
            quantity_of(message, message.stack.items[base + term.number], NUMBER, &quantity)
        result[0] = estimate(&quantity)
    for index in range(term.count):
        calculate(message, term.parts[index], base, &other)
        result[0] = combine(result[0], term.parts[index].kind, other) if index else other
    return 0


cdef inline Estimate estimate(const Quantity* quantity) noexcept nogil:
    cdef int64_t power = (quantity.major if quantity.major > 0 else -quantity.major) - UNITS
    if quantity.state == UNREADABLE or not -REACH <= power <= REACH:
        return Estimate(0, 0 if quantity.major == 0 and quantity.state != UNREADABLE else INFINITY)
    cdef double size = <double>(quantity.minor if quantity.major > 0 else -quantity.minor) * SCALES[power + REACH]
    return Estimate(size if quantity.major > 0 else -size, size * ROUNDING)


cdef inline Estimate combine(Estimate a, char sign, Estimate b) noexcept nogil:
    cdef double value, error
    if sign == c'*':
        value = a.value * b.value
        error = fabs(a.value) * b.error + fabs(b.value) * a.error + a.error * b.error
    elif sign != c'/':
        value, error = a.value + b.value if sign == c'+' else a.value - b.value, a.error + b.error
    elif fabs(b.value) > 2 * b.error:
        value = a.value / b.value
        error = (a.error + (fabs(value) + UNDERFLOW) * b.error + UNDERFLOW) / (fabs(b.value) - b.error)
    else:
        value, error = 0, INFINITY
    return Estimate(value, error + fabs(value) * ROUNDING + UNDERFLOW)
