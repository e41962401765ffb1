# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Does the arithmetic of operators/arithmetic.py in floating point, with a bound on the error.

A close call is worked out again in fractions of 64-bit integers, and left to Python if they overflow.
A sum's parts are its terms, and each term's `kind` is the sign before it.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT64_MAX, int64_t, uint32_t, uint64_t

from ..support.timer cimport spend
from ..values.conversion cimport quantity_of
from ..values.message cimport note_unreadable
from ..values.quantity cimport DOUBTFUL, EXACT, INSTANT, NUMBER, TIME, UNREADABLE
from .checks cimport UNKNOWN, UNSURE, YES, Op, allows

from ...quantities import DIGITS, MAX_EXPONENT

cdef extern from * nogil:
    bint add_overflows "__builtin_add_overflow"(int64_t a, int64_t b, int64_t* sum)
    bint subtract_overflows "__builtin_sub_overflow"(int64_t a, int64_t b, int64_t* difference)
    bint multiply_overflows "__builtin_mul_overflow"(int64_t a, int64_t b, int64_t* product)

cdef enum:
    MAX_POWER = 100  # of ten, up to which arithmetic is estimated
    DAY = 86400

cdef double ROUNDING = 1e-14  # generous, for one conversion or operation
cdef double UNDERFLOW = 1e-300
cdef int64_t UNITS = MAX_EXPONENT + 2  # the `major` of a number from 1 to 10
cdef uint64_t SECOND = 10**DIGITS  # in the `minor` of a time
cdef int64_t LAST_DIGIT = DIGITS - 1
cdef double[2 * MAX_POWER + 1] SCALES = [float(f"1e{power - DIGITS + 1}") for power in range(-MAX_POWER, MAX_POWER + 1)]

cdef struct Fraction:
    int64_t top
    int64_t bottom  # never 0


cdef int compare_sums(LoadedMessage* message, const Check* check, size_t base) except -1 nogil:
    """Decides an ARITHMETIC check. Its parts are its variables, a term, and comparisons that must all hold of that."""
    cdef Estimate left, right
    cdef int one
    cdef uint32_t index
    if not calculate(message, check.parts[1], base, &left):
        return UNSURE if check.parts[1].op == Op.VARIABLE else UNKNOWN  # a lone field may be a time, or text
    for index in range(2, check.count):
        if not calculate(message, check.parts[index].parts[0], base, &right):
            return UNSURE if check.parts[index].parts[0].op == Op.VARIABLE else UNKNOWN
        if fabs(left.value - right.value) > 2 * (left.error + right.error):
            one = allows(check.parts[index], 1 if left.value > right.value else -1)
        else:
            one = compare_exactly(message, check.parts[1], check.parts[index], base)
        if one != YES:
            return one
    return YES


cdef bint calculate(LoadedMessage* message, const Check* term, size_t base, Estimate* result) except -1 nogil:
    cdef Quantity quantity
    cdef Estimate other
    cdef uint32_t index
    if term.op == Op.ELAPSED:
        if not elapsed(message, term, base, &quantity):
            return False
        result[0] = Estimate(quantity.major + quantity.minor / 1e19, (fabs(<double>quantity.major) + 1) * ROUNDING)
        if quantity.state == DOUBTFUL:
            result.error = INFINITY
        return True
    if term.op != Op.SUM:
        if not number_of(message, term, base, &quantity):
            return False
        result[0] = estimate(&quantity)
    for index in range(term.count):
        if not calculate(message, term.parts[index], base, &other):
            return False
        if term.parts[index].kind == c'/' and other.value == 0 and other.error == 0:
            return False
        result[0] = apply_sign(result[0], term.parts[index].kind, other) if index else other
    spend(&message.timer, term.count)
    return True


cdef bint elapsed(LoadedMessage* message, const Check* term, size_t base, Quantity* seconds) except -1 nogil:
    """Works out the time between two variables. It is DOUBTFUL if either had too many digits."""
    cdef Quantity start
    cdef int kind = INSTANT
    while True:
        quantity_of(message, message.stack.items[base + term.parts[0].number], kind, seconds)
        quantity_of(message, message.stack.items[base + term.parts[1].number], kind, &start)
        if seconds.state != UNREADABLE and start.state != UNREADABLE:
            break
        if kind == TIME:
            note_unreadable(message, message.stack.items[base + term.parts[seconds.state != UNREADABLE].number], TIME)
            return False
        kind = TIME
    seconds.major -= start.major + (seconds.minor < start.minor)
    seconds.minor += (SECOND if seconds.minor < start.minor else 0) - start.minor
    if kind == TIME:
        seconds.major += DAY * ((seconds.major < -DAY // 2) - (seconds.major + (seconds.minor > 0) > DAY // 2))
    seconds.state = EXACT if seconds.state == start.state == EXACT else DOUBTFUL
    return True


cdef inline bint number_of(LoadedMessage* message, const Check* term, size_t base, Quantity* number) except -1 nogil:
    if term.op == Op.CONSTANT:
        number[0] = term.bound
        return True
    cdef uint32_t record = message.stack.items[base + term.number]
    quantity_of(message, record, NUMBER, number)
    if number.state == UNREADABLE:
        note_unreadable(message, record, NUMBER)
    return number.state != UNREADABLE


cdef Estimate estimate(const Quantity* quantity) noexcept nogil:
    cdef int64_t power = (quantity.major if quantity.major > 0 else -quantity.major) - UNITS
    if not -MAX_POWER <= power <= MAX_POWER:
        return Estimate(0, 0 if quantity.major == 0 else INFINITY)
    cdef double size = <double>(quantity.minor if quantity.major > 0 else -quantity.minor) * SCALES[power + MAX_POWER]
    return Estimate(size if quantity.major > 0 else -size, size * ROUNDING)


cdef inline Estimate apply_sign(Estimate a, char sign, Estimate b) noexcept nogil:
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


cdef int compare_exactly(LoadedMessage* message, const Check* left, const Check* comparison, size_t base) except -1 nogil:
    cdef Fraction one, other
    if not (
        calculate_exactly(message, left, base, &one)
        and calculate_exactly(message, comparison.parts[0], base, &other)
        and apply_exactly(&one, c'-', other)
    ):
        return UNSURE
    return allows(comparison, ((one.top > 0) - (one.top < 0)) * (1 if one.bottom > 0 else -1))


cdef bint calculate_exactly(LoadedMessage* message, const Check* term, size_t base, Fraction* result) except -1 nogil:
    cdef Quantity quantity
    cdef Fraction other
    cdef uint32_t index
    if term.op == Op.ELAPSED:
        elapsed(message, term, base, &quantity)
        result[0], other = Fraction(quantity.major, 1), Fraction(quantity.minor // (SECOND // 1000), 1000)
        return quantity.state == EXACT and quantity.minor % (SECOND // 1000) == 0 and apply_exactly(result, c'+', other)
    if term.op != Op.SUM:
        return number_of(message, term, base, &quantity) and as_fraction(&quantity, result)
    for index in range(term.count):
        if not calculate_exactly(message, term.parts[index], base, &other if index else result):
            return False
        if index and not apply_exactly(result, term.parts[index].kind, other):
            return False
    return True


cdef bint as_fraction(const Quantity* quantity, Fraction* result) noexcept nogil:
    cdef uint64_t digits = quantity.minor if quantity.major > 0 else -quantity.minor
    cdef int64_t power = (quantity.major if quantity.major > 0 else -quantity.major) - UNITS - LAST_DIGIT
    while digits and power < 0 and digits % 10 == 0:
        digits, power = digits // 10, power + 1
    if quantity.state != EXACT or digits > <uint64_t>INT64_MAX or power > 0:
        return False
    result[0] = Fraction(<int64_t>digits if quantity.major > 0 else -<int64_t>digits, 1)
    for _ in range(-power if digits else 0):
        if multiply_overflows(result.bottom, 10, &result.bottom):
            return False
    return True


cdef bint apply_exactly(Fraction* a, char sign, Fraction b) noexcept nogil:
    """Changes `a`. Returns False after an overflow, or a division by zero."""
    if sign == c'/':
        b = Fraction(b.bottom, b.top)
    if sign == c'*' or sign == c'/':
        if multiply_overflows(a.top, b.top, &a.top):
            return False
    elif (
        multiply_overflows(a.top, b.bottom, &a.top)
        or multiply_overflows(b.top, a.bottom, &b.top)
        or (add_overflows(a.top, b.top, &a.top) if sign == c'+' else subtract_overflows(a.top, b.top, &a.top))
    ):
        return False
    return b.bottom != 0 and not multiply_overflows(a.bottom, b.bottom, &a.bottom)
