# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Gives a check its three-valued verdict on a message's records, as filters/evaluator.py does on a tree.

What is not certain here, the operator decides in Python.
"""

from libc.math cimport INFINITY, isnan
from libc.stdlib cimport abs
from libc.string cimport memcpy, memset

from ....scan.records cimport ALSO_ATTRIBUTE, ATTRIBUTE, HEADER, JSON, Record
from ..support.memory cimport arena_alloc, append
from ..support.timer cimport CHECK_EFFORT, PYTHON_BYTE_SECONDS, PYTHON_EFFORT, PYTHON_SECONDS, check_long_step, spend
from ..values.message cimport NONE, Memo, Value, note_unreadable, find_ends, first_named, is_empty, python_value
from ..values.places cimport place_of
from ..values.quantity cimport TEXT
from .arithmetic cimport calculate, compare_sums
from .checks cimport (
    ATTRIBUTES, EITHER, ELEMENTS, EVERY, HEADERS, KEEP_EMPTY, NO, PLACES, UNKNOWN, UNSURE, YES,
    CompiledCheck, CompiledPath, Op, Step,
)
from .predicates cimport relates, satisfies

from .... import operators

cdef enum:
    # For more, the operator has a way that is not quadratic, but that makes a Python object of each value.
    MAX_PAIRS = 32768
    MAX_SEARCHES = 1024  # pairs of which one is searched for the other


cdef int verdict(LoadedMessage* message, const Check* check, uint32_t context) except -1 nogil:
    cdef Memo* memo = &message.memos[check.number]
    cdef int outcome
    if check.subject == NULL and check.op <= Op.NOT:
        return combine(message, check, context)
    if context != NONE:
        return decide(message, check, context)
    if memo.stamp != message.stamp:
        outcome = decide(message, check, NONE)
        memo[0] = Memo(message.stamp, outcome)
    return memo.answer


cdef int combine(LoadedMessage* message, const Check* check, uint32_t context) except -1 nogil:
    cdef int decisive = NO if check.op == Op.ALL else YES, outcome = 1 - decisive, part
    cdef uint32_t index
    for index in range(check.count):
        part = verdict(message, check.parts[index], context)
        if part != 1 - decisive:
            outcome = part
        if part == decisive:
            break
    return 1 - outcome if check.op == Op.NOT and outcome != UNKNOWN else outcome


cdef inline int decide(LoadedMessage* message, const Check* check, uint32_t context) except -1 nogil:
    cdef size_t base = message.stack.count
    cdef int outcome = UNSURE
    if check.op == Op.ARITHMETIC:
        outcome = decide_arithmetic(message, check, context)
    elif check.op != Op.PYTHON:
        resolve(message, check.subject, context)
        if check.op == Op.EXISTS:
            outcome = message.stack.count > base
        elif check.op == Op.PAIR or check.op == Op.PAIR_CONTAINS:
            outcome = decide_pairs(message, check, context, base)
        else:
            outcome = decide_values(message, check, base)
    spend(&message.timer, CHECK_EFFORT + message.stack.count - base)
    message.stack.count = base
    return call_python(message, check, context) if outcome == UNSURE else outcome


cdef inline int decide_values(LoadedMessage* message, const Check* check, size_t base) except -1 nogil:
    """Applies the rule for missing, empty and repeated fields to the records above `base`."""
    cdef int outcome = YES if check.op == Op.IS_NULL else UNKNOWN, one
    cdef uint32_t record
    cdef size_t at
    for at in range(base, message.stack.count):
        record = message.stack.items[at]
        if not check.flags & KEEP_EMPTY and is_empty(message, record):
            if not (check.flags & PLACES and place_of(message, record).is_structured):
                continue
        if check.op == Op.IS_NULL:
            return NO
        one = satisfies(message, check, record)
        if one == UNSURE:
            return UNSURE
        if check.flags & EVERY:
            if one != YES:
                return NO
        elif one == YES:
            return YES
        if one != UNKNOWN:
            outcome = one
    return outcome


cdef int decide_pairs(LoadedMessage* message, const Check* check, uint32_t context, size_t base) except -1 nogil:
    cdef size_t middle = message.stack.count, one, other
    cdef uint32_t left, right
    cdef int outcome = UNKNOWN, pair
    resolve(message, check.parts[0].subject, context)
    cdef size_t limit = MAX_SEARCHES if check.op == Op.PAIR_CONTAINS else MAX_PAIRS
    if (middle - base) * (message.stack.count - middle) > limit:
        return UNSURE
    for one in range(base, middle):
        for other in range(middle, message.stack.count):
            left, right = message.stack.items[one], message.stack.items[other]
            if is_empty(message, left) or is_empty(message, right):
                continue
            pair = relates(message, check, left, right)
            spend(&message.timer, CHECK_EFFORT)
            if pair == YES or pair == UNSURE:
                return pair
            outcome = min(outcome, pair)
    return outcome


cdef int decide_arithmetic(LoadedMessage* message, const Check* check, uint32_t context) except -1 nogil:
    cdef size_t base = message.stack.count
    cdef int outcome = push_variables(message, check.parts[0], context)
    return compare_sums(message, check, base) if outcome == YES else outcome


cdef int push_variables(LoadedMessage* message, const Check* variables, uint32_t context) except -1 nogil:
    """Pushes the first record with a value for each variable. Returns YES, or else the verdict of the arithmetic."""
    cdef size_t top, at
    cdef uint32_t index
    for index in range(variables.count):
        at = top = message.stack.count
        resolve(message, variables.parts[index].subject, context)
        spend(&message.timer, message.stack.count - top)
        if message.stack.count > top + 1 and variables.parts[index].flags & EVERY:
            return UNSURE
        while at < message.stack.count and is_empty(message, message.stack.items[at]):
            at += 1
        if at == message.stack.count:
            return UNKNOWN
        message.stack.items[top], message.stack.count = message.stack.items[at], top + 1
    return YES


cdef bint estimate_formula(LoadedMessage* message, const Check* formula, Estimate* result) except -1 nogil:
    cdef Memo* memo = &message.memos[formula.number]
    cdef size_t base = message.stack.count
    if memo.stamp != message.stamp:
        memo[0] = Memo(message.stamp, 0)
        if push_variables(message, formula.parts[0], NONE) == YES and calculate(message, formula.parts[1], base, result):
            if not result.error < INFINITY:
                calculate_in_python(message, formula, result)
            memo.answer = <size_t>memcpy(arena_alloc(&message.arena, sizeof(Estimate)), result, sizeof(Estimate))
        message.stack.count = base
    if memo.answer:
        result[0] = (<Estimate*>memo.answer)[0]
    return memo.answer and not isnan(result.value)


cdef int calculate_in_python(LoadedMessage* message, const Check* formula, Estimate* result) except -1 with gil:
    result.value, result.error = call_decider(message, <CompiledCheck>formula.owner, NONE)
    return 0


cdef int call_python(LoadedMessage* message, const Check* check, uint32_t context) except -1 with gil:
    cdef CompiledCheck owner = <CompiledCheck>check.owner
    if owner.decider is None:
        owner.decider = operators.decider(owner.source)
    answer = call_decider(message, owner, context)
    return UNKNOWN if answer is None else YES if answer else NO


cdef object call_decider(LoadedMessage* message, CompiledCheck owner, uint32_t context):
    """Calls the check's Python function with the values of each of its fields."""
    cdef CompiledPath path
    cdef size_t base = message.stack.count, start, at, size = 0
    cdef list columns = []
    message.used_python = True
    for path in owner.paths:
        start = message.stack.count
        resolve(message, &path.path, context)
        columns.append([python_value(message, message.stack.items[at]) for at in range(start, message.stack.count)])
    for at in message.stack.items[base:message.stack.count]:
        size += message.records[at].end - message.records[at].start
    check_long_step(&message.timer, (message.stack.count - base) * PYTHON_SECONDS + size * PYTHON_BYTE_SECONDS)
    answer = owner.decider(*columns)
    spend(&message.timer, PYTHON_EFFORT * (1 + message.stack.count - base) + size)
    if answer is None and all(columns):
        for at in range(base, message.stack.count):
            note_unreadable(message, message.stack.items[at], TEXT)
    message.stack.count = base
    return answer


cdef int resolve(LoadedMessage* message, const Path* path, uint32_t context) except -1 nogil:
    cdef uint32_t record
    if context != NONE:
        return follow(message, path, context)
    if not path.bare:
        return resolve_once(message, path)
    record = first_named(message, path.steps.name)
    if record != NONE and message.records[record].flags & HEADER and not path.steps.target & HEADERS:
        return 0  # a header has a plain name only if no field of the body does
    while record != NONE:
        append(&message.stack, record)
        record = message.values[record].next
    return 0


cdef int resolve_once(LoadedMessage* message, const Path* path) except -1 nogil:
    """Follows a path from the top once for each message, however many conditions have it."""
    cdef Memo* memo = &message.memos[path.number]
    cdef size_t base = message.stack.count, count
    cdef uint32_t* kept = <uint32_t*>memo.answer  # their count, then the records
    if memo.stamp == message.stamp:
        for count in range(kept[0]):
            append(&message.stack, kept[1 + count])
    elif path.count:
        follow(message, path, NONE)
        count = message.stack.count - base
        kept = <uint32_t*>arena_alloc(&message.arena, (1 + count) * sizeof(uint32_t))
        kept[0] = count
        memcpy(kept + 1, message.stack.items + base, count * sizeof(uint32_t))
        memo[0] = Memo(message.stamp, <size_t>kept)
    return 0


cdef int follow(LoadedMessage* message, const Path* path, uint32_t context) except -1 nogil:
    cdef size_t base = message.stack.count, top, at
    cdef uint32_t index, record, kept, start = context
    cdef const Step* step
    if context == NONE and message.records.flags & JSON and starts_at_top_level(path):
        start = 0
    append(&message.stack, start)
    for index in range(path.count):
        step, top, kept = &path.steps[index], message.stack.count, 0
        if start == NONE and index == 0:
            step_from_top(message, step)
        else:
            step_from(message, step, base)
        if step.position:
            keep_position(message, step.position, top)
        for at in range(top, message.stack.count):
            record = message.stack.items[at]
            if step.where == NULL or passes(message, step.where, record, context != NONE):
                message.stack.items[base + kept] = record
                kept += 1
        message.stack.count = base + kept
    return 0


cdef inline bint starts_at_top_level(const Path* path) noexcept nogil:
    """Says whether a path from the root starts at JSON's top-level keys. `/*` alone is the whole message."""
    return not path.steps.deep and (path.count > 1 or path.steps.name or path.steps.target != ELEMENTS)


cdef inline int target_of(const Record* record) noexcept nogil:
    if record.flags & (ATTRIBUTE | ALSO_ATTRIBUTE | HEADER) == 0:
        return ELEMENTS
    return ATTRIBUTES if record.flags & ATTRIBUTE else HEADERS if record.flags & HEADER else EITHER


cdef inline bint matches_step(const Record* record, const Step* step) noexcept nogil:
    return (step.name == 0 or step.name == record.name) and step.target & target_of(record) != 0


cdef int step_from_top(LoadedMessage* message, const Step* step) except -1 nogil:
    cdef uint32_t record = first_named(message, step.name), end = message.count if step.deep else 1
    while record < end:
        if matches_step(&message.records[record], step):
            append(&message.stack, record)
        record = message.values[record].next if step.name else record + 1
    return 0


cdef int step_from(LoadedMessage* message, const Step* step, size_t base) except -1 nogil:
    """Pushes what the step reaches from the records above `base`."""
    cdef size_t top = message.stack.count, at
    cdef uint32_t start, below, end = 0
    if not message.has_ends:
        find_ends(message)
    message.marks += 1
    for start in message.stack.items[base:top]:
        message.values[start].mark = message.marks
    for at in range(base, top):
        start = message.stack.items[at]
        if start < end:  # it lies inside an earlier start
            continue
        end = message.values[start].end
        for below in range(start + 1, end):
            if matches_step(&message.records[below], step) and (step.deep or has_marked_parent(message, below)):
                append(&message.stack, below)
        spend(&message.timer, (end - start) // 4)
    return 0


cdef void keep_position(LoadedMessage* message, int position, size_t base) noexcept nogil:
    """Of the records above `base`, keeps one of each run of siblings. Their parents have all been recorded."""
    cdef uint32_t* records = message.stack.items + base
    cdef size_t count = message.stack.count - base, index, at
    message.marks += 1
    for index in range(count):
        at = index if position > 0 else count - 1 - index
        if count_sibling(message, records[at]) != <uint32_t>abs(position):
            records[at] = NONE
    message.stack.count = base
    for at in range(count):
        message.stack.items[message.stack.count] = records[at]
        message.stack.count += records[at] != NONE


cdef inline uint32_t count_sibling(LoadedMessage* message, uint32_t record) noexcept nogil:
    if record == 0:
        return 1
    cdef Value* parent = &message.values[message.records[record].parent]
    cdef bint apart = not target_of(&message.records[record]) & ELEMENTS
    if parent.mark != message.marks:
        parent.mark, parent.children[0], parent.children[1] = message.marks, 0, 0
    parent.children[apart] += 1
    return parent.children[apart]


cdef inline bint has_marked_parent(const LoadedMessage* message, uint32_t record) noexcept nogil:
    cdef uint32_t above = message.records[record].parent
    return (
        message.values[above].mark == message.marks
        and message.records[above].depth + 1 == message.records[record].depth
    )


cdef bint passes(LoadedMessage* message, const Check* bracket, uint32_t record, bint nested) except -1 nogil:
    """Tests a bracket. A nested one meets a record again from each ancestor, so its verdicts are cached."""
    cdef Memo* memo = &message.memos[bracket.number]
    if not nested:
        return combine(message, bracket, record) == YES
    if memo.stamp != message.stamp:
        memo[0] = Memo(message.stamp, <size_t>memset(arena_alloc(&message.arena, message.count), UNSURE, message.count))
    cdef char* verdicts = <char*>memo.answer
    if verdicts[record] == UNSURE:
        verdicts[record] = combine(message, bracket, record)
    return verdicts[record] == YES
