# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Reads the common spellings of dates and times, as values/times.py does.

Only two answers are given here: a time that is spelled in the usual way, and text that cannot be one. All
between is left to Python. Each `take` function moves on only if it succeeds; one that fails after moving
fails the whole reading.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memchr, memset

from ....scan.lexical cimport is_letter
from ....scan.prolog cimport spells
from ..support.bits cimport is_digit
from .quantity cimport EXACT, Quantity

from ....values import times

UNIX_EPOCH = times.UNIX_EPOCH

cdef const char** MONTHS = [
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
]
cdef const char** WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
cdef const char** ZONES = ["z", "ut", "utc", "gmt", "est", "edt", "cst", "cdt", "mst", "mdt", "pst", "pdt"]
cdef int[12] ZONE_HOURS = [0, 0, 0, 0, -5, -4, -6, -5, -7, -6, -8, -7]
cdef int[13] DAYS_BEFORE = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365]

cdef struct TimeReader:
    Cursor at
    Cursor end
    int year, month, day  # the month stays 0 if there is no date
    bint has_clock
    int seconds
    uint64_t fraction
    int offset


cdef bint read_moment(Cursor at, Cursor end, bint day_first, Moment* moment) noexcept nogil:
    cdef TimeReader reader = TimeReader(at, end, 0, 0, 0, False, 0, 0, 0)
    memset(moment, 0, sizeof(Moment))
    if may_be_value_date(at, end):
        return read_value_date(&reader, moment)
    if not may_be_moment(at, end):
        return True
    if not (take_numeric(&reader, day_first) if is_digit(at[0]) else take_worded(&reader)) or reader.at < end:
        return not (at[1] == c':' or at[2] == c':' or has_year(at, end))
    if reader.has_clock:
        moment.time = Quantity(reader.seconds, reader.fraction, EXACT)
    return reader.month == 0 or set_date(&reader, moment, ordinal(reader.year, reader.month, reader.day))


cdef bint set_date(const TimeReader* reader, Moment* moment, int64_t day) noexcept nogil:
    moment.date = Quantity(day, 0, EXACT)
    moment.instant = Quantity(day * 86400 + reader.seconds - reader.offset, reader.fraction, EXACT)
    return day != 0


cdef inline Py_ssize_t count_digits(Cursor at, Cursor end) noexcept nogil:
    cdef Py_ssize_t digits = 0
    while at + digits < end and is_digit(at[digits]):
        digits += 1
    return digits


cdef bint may_be_value_date(Cursor at, Cursor end) noexcept nogil:
    """Says whether the text starts like one of the spellings that only values have."""
    if end - at < 8:
        return False
    cdef Py_ssize_t digits = count_digits(at, end)
    if digits == 4:
        return at[4] == c'.' and memchr(at + 5, c'.', end - at - 5) != NULL
    return digits >= 8 or (0 < digits <= 2 and at[digits] == c'/' and is_letter(at[digits + 1]))


cdef bint read_value_date(TimeReader* reader, Moment* moment) noexcept nogil:
    """Reads those spellings, which give no clock time to compare."""
    cdef Py_ssize_t digits = count_digits(reader.at, reader.end)
    cdef bint taken
    if digits in (9, 10, 13, 16, 19):
        return read_unix_time(reader, moment, digits)
    if digits >= 8:
        if digits not in (8, 12, 14):
            return reader.at + digits == reader.end
        taken = take_compact(reader)
    elif digits == 4:
        taken = (
            take_number(reader, 4, 4, &reader.year) and take(reader, c'.')
            and take_number(reader, 1, 2, &reader.month) and take(reader, c'.')
            and take_number(reader, 1, 2, &reader.day) and (take(reader, c'.') or True) and take_any_clock(reader)
        )
    else:
        taken = take_log_time(reader)
    return (
        taken and reader.at == reader.end and reader.month
        and set_date(reader, moment, ordinal(reader.year, reader.month, reader.day))
    )


cdef bint read_unix_time(TimeReader* reader, Moment* moment, Py_ssize_t digits) noexcept nogil:
    cdef int64_t seconds = 0
    for _ in range(min(digits, 10)):
        seconds = seconds * 10 + (reader.at[0] - c'0')
        reader.at += 1
    if digits > 10:
        take_fraction(reader)
    elif take(reader, c'.') and not take_fraction(reader):
        return False
    reader.seconds = seconds % 86400
    return reader.at == reader.end and set_date(reader, moment, (UNIX_EPOCH + seconds) // 86400)


cdef bint take_compact(TimeReader* reader) noexcept nogil:
    """Reads 8, 12 or 14 digits as HL7 does."""
    cdef int hour = 0, minute = 0, second = 0
    take_number(reader, 4, 4, &reader.year)
    take_number(reader, 2, 2, &reader.month)
    take_number(reader, 2, 2, &reader.day)
    take_number(reader, 2, 2, &hour)
    take_number(reader, 2, 2, &minute)
    if take_number(reader, 2, 2, &second) and take(reader, c'.') and not take_fraction(reader):
        return False
    reader.seconds = hour * 3600 + minute * 60 + second
    cdef bint has_offset = reader.end - reader.at == 5 and reader.at[0] in b"+-"
    return hour < 24 and minute < 60 and second < 60 and (not has_offset or take_any_zone(reader))


cdef bint take_log_time(TimeReader* reader) noexcept nogil:
    """Reads `01/May/2024:10:00:00 +0000`."""
    take_number(reader, 1, 2, &reader.day)
    take(reader, c'/')
    cdef Cursor name = reader.at
    reader.month = take_name(reader, MONTHS, 12)
    return (
        reader.at == name + 3 and take(reader, c'/') and take_number(reader, 4, 4, &reader.year)
        and take(reader, c':') and take_clock(reader)
    )


cdef bint may_be_moment(Cursor at, Cursor end) noexcept nogil:
    """Says whether the text starts like a date or time, which rules out most names, codes and numbers."""
    if end - at < 4:
        return False
    cdef Py_ssize_t digits = count_digits(at, end)
    if digits == 0:
        return abbreviates(at, MONTHS, 12) or abbreviates(at, WEEKDAYS, 7)
    if at + digits == end:
        return False
    cdef unsigned char mark = at[digits]
    if digits > 2:
        return digits == 4 and mark in b"-/"
    if mark in b"-/.":
        return memchr(at + digits + 1, mark, end - at - digits - 1) != NULL or mark == c'-'
    return mark == c':' or mark <= c' ' or mark >= 0x80


cdef bint has_year(Cursor at, Cursor end) noexcept nogil:
    """Says whether there are four digits in a row, without which there is no date."""
    cdef int digits = 0
    while at < end and digits < 4:
        digits = digits + 1 if is_digit(at[0]) else 0
        at += 1
    return digits == 4


cdef int abbreviates(Cursor at, const char** names, int count) noexcept nogil:
    """Returns the number, from 1, of the name that starts with these three letters, or 0."""
    cdef int index
    for index in range(count):
        if at[0] | 0x20 == names[index][0] and at[1] | 0x20 == names[index][1] and at[2] | 0x20 == names[index][2]:
            return index + 1
    return 0


cdef int64_t ordinal(int year, int month, int day) noexcept nogil:
    """Returns what `date.toordinal` does, or 0 if there is no such date."""
    cdef bint leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    if year < 1 or month > 12 or not 1 <= day <= DAYS_BEFORE[month] - DAYS_BEFORE[month - 1] + (leap and month == 2):
        return 0
    year -= 1
    return year * 365 + year // 4 - year // 100 + year // 400 + DAYS_BEFORE[month - 1] + (leap and month > 2) + day


cdef inline bint take(TimeReader* reader, unsigned char byte) noexcept nogil:
    cdef bint found = reader.at < reader.end and reader.at[0] == byte
    reader.at += found
    return found


cdef inline bint take_spaces(TimeReader* reader) noexcept nogil:
    cdef bint found = take(reader, c' ')
    while take(reader, c' '):
        pass
    return found


cdef inline bint take_number(TimeReader* reader, int fewest, int most, int* number) noexcept nogil:
    cdef int count = 0, total = 0
    while count < most and reader.at + count < reader.end and is_digit(reader.at[count]):
        total = total * 10 + reader.at[count] - c'0'
        count += 1
    if count < fewest:
        return False
    reader.at += count
    number[0] = total
    return True


cdef inline Cursor past_letters(Cursor at, Cursor end) noexcept nogil:
    while at < end and is_letter(at[0]):
        at += 1
    return at


cdef int take_name(TimeReader* reader, const char** names, int count) noexcept nogil:
    """Reads a name in full or in three letters, and returns its number from 1, or 0."""
    cdef Cursor after = past_letters(reader.at, reader.end)
    cdef int which = abbreviates(reader.at, names, count) if after - reader.at >= 3 else 0
    if which == 0 or not (after - reader.at == 3 or spells(reader.at, after, names[which - 1])):
        return 0
    reader.at = after
    return which


cdef bint take_numeric(TimeReader* reader, bint day_first) noexcept nogil:
    """Reads a date or time that starts with a digit."""
    cdef Cursor start = reader.at
    cdef int first = 0, second = 0
    take_number(reader, 1, 4, &first)
    cdef unsigned char mark = reader.at[0]
    cdef bint year_first = reader.at - start == 4
    if mark == c':' or mark == c' ':
        reader.at = start
        return take_clock(reader) if mark == c':' else take_worded(reader)
    if not (mark in b"-/." and take(reader, mark) and take_number(reader, 1, 2, &second) and take(reader, mark)):
        return False
    if year_first:
        reader.year, reader.month = first, second
    elif mark == c'/' and not day_first:
        reader.month, reader.day = first, second
    else:
        reader.day, reader.month = first, second
    if not (take_number(reader, 1, 2, &reader.day) if year_first else take_number(reader, 4, 4, &reader.year)):
        return False
    return reader.month != 0 and take_any_clock(reader)


cdef bint take_worded(TimeReader* reader) noexcept nogil:
    """Reads `Sun, 29 Apr 2012 14:30`, `October 3, 2014` or `Thu Oct 28 20:44:40 1999`."""
    if take_name(reader, WEEKDAYS, 7):
        take(reader, c',')
        if not take_spaces(reader):
            return False
    cdef bint day_leads = take_number(reader, 1, 2, &reader.day)
    if day_leads and not take_spaces(reader):
        return False
    reader.month = take_name(reader, MONTHS, 12)
    if reader.month == 0 or not take_spaces(reader):
        return False
    if not day_leads:
        if not take_number(reader, 1, 2, &reader.day):
            return False
        if take(reader, c','):
            take_spaces(reader)
        elif not take_spaces(reader):
            return False
        elif reader.end - reader.at > 4 and (reader.at[1] == c':' or reader.at[2] == c':'):
            return take_clock(reader) and take(reader, c' ') and take_number(reader, 4, 4, &reader.year)
    return take_number(reader, 4, 4, &reader.year) and take_any_clock(reader)


cdef bint take_any_clock(TimeReader* reader) noexcept nogil:
    return reader.at == reader.end or ((take(reader, c'T') or take_spaces(reader)) and take_clock(reader))


cdef bint take_clock(TimeReader* reader) noexcept nogil:
    cdef int hour = 0, minute = 0, second = 0
    if not (take_number(reader, 1, 2, &hour) and take(reader, c':') and take_number(reader, 2, 2, &minute)):
        return False
    if take(reader, c':') and not (take_number(reader, 2, 2, &second) and take_any_fraction(reader)):
        return False
    cdef Cursor word = reader.at + (reader.at < reader.end and reader.at[0] == c' ')
    cdef Cursor after = past_letters(word, reader.end)
    if spells(word, after, "am") or spells(word, after, "pm"):
        if hour > 12:
            return False
        hour = hour % 12 + (12 if word[0] | 0x20 == c'p' else 0)
        reader.at = after
    reader.has_clock, reader.seconds = True, hour * 3600 + minute * 60 + second
    return hour < 24 and minute < 60 and second < 60 and take_any_zone(reader)


cdef bint take_any_fraction(TimeReader* reader) noexcept nogil:
    return not (take(reader, c'.') or take(reader, c',')) or take_fraction(reader)


cdef bint take_fraction(TimeReader* reader) noexcept nogil:
    cdef uint64_t worth = 1000000000000000000ULL
    cdef Cursor start = reader.at
    while worth and reader.at < reader.end and is_digit(reader.at[0]):
        reader.fraction += (reader.at[0] - c'0') * worth
        worth //= 10
        reader.at += 1
    return reader.at > start


cdef bint take_any_zone(TimeReader* reader) noexcept nogil:
    cdef Cursor word = reader.at + (reader.at < reader.end and reader.at[0] == c' ')
    cdef Cursor after = past_letters(word, reader.end)
    cdef int index, hours = 0, minutes = 0
    if after > word:
        reader.at = after
        for index in range(12):
            if spells(word, after, ZONES[index]):
                reader.offset = ZONE_HOURS[index] * 3600
                return True
        return False
    if word == reader.end or word[0] not in b"+-":
        return True
    reader.at = word + 1
    if not take_number(reader, 2, 2, &hours):
        return False
    cdef bint colon = take(reader, c':')
    if not take_number(reader, 2, 2, &minutes) and colon:
        return False
    reader.offset = (hours * 3600 + minutes * 60) * (-1 if word[0] == c'-' else 1)
    return hours < 24 and minutes < 60
