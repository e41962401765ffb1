"""Checks that the compiled scanner's records equal what the format's library reads."""

from array import array

from seshat.filters.batch import Batch
from seshat.filters.errors import MessageError
from seshat.filters.scan import Names, parse_message


def records_of(batch, names):
    from seshat.filters.scan import batch_scan  # there is none without a compiler

    return batch_scan.records_of(batch, names)


def alone(xml):
    """Returns a batch that ends with the message, so that a sanitiser sees any read past it."""
    data = memoryview(array("B", [0]) * len(xml))
    data[:] = xml
    return Batch(data, array("I", (0, len(xml))))


def expected_fields(root, numbers, spaced):
    fields = []

    def wanted(name):
        return name in numbers or "*" in numbers

    def visit(element, parent, depth):
        if depth == 1 or wanted(element.name) or (depth == 2 and root.is_object and "/*" in numbers):
            value = element.spaced_text if spaced else element.text
            fields.append((numbers.get(element.name, 0), element.is_attribute, parent, depth, value))
            parent = len(fields) - 1
        for name, value in element.attributes:
            if wanted(name):
                fields.append((numbers.get(name, 0), True, parent, depth + 1, value))
        for child in element.children:
            visit(child, parent, depth + 1)

    visit(root, -1, 1)
    return fields


def assert_agreement(xml, wanted=("*", "a", "item")):
    names = Names()
    numbers = {name: names.add(name) for name in wanted}
    scan = records_of(alone(xml), names)
    try:
        root = parse_message(xml)
    except MessageError:
        assert list(scan.errors) == [0], xml
        return
    for spaced in (False, True):
        found, expected = scan.fields(0, spaced), expected_fields(root, numbers, spaced)
        if spaced and root.is_object:  # how many line feeds separate two values makes no difference
            found, expected = (
                [[*filter(None, each[-1].split("\n"))] for each in some] for some in (found, expected)
            )
        assert found == expected, xml


def assert_same_records(batch, names):
    """Checks that the records made while framing equal those of a separate scan."""
    kept = records_of(batch, names)
    for index, message in enumerate(batch):
        assert kept.fields(index) == records_of(alone(message), names).fields(0), message
