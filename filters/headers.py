"""A message's headers: names with text values. They travel as one line of JSON, which is empty for none."""

from collections.abc import Mapping

import msgspec

from .errors import HeaderError, HeaderSizeError, abridge

MAX_SIZE = 64 << 10  # bytes of UTF-8, in all names and values
MAX_ENCODED_SIZE = 8 * MAX_SIZE  # escapes and punctuation come to no more than this
MARK = "^"  # before a header's name in a query

_JMS_NAMES = {"correlation-id": "JMSCorrelationID", "type": "JMSType", "priority": "JMSPriority"}
_decode = msgspec.json.Decoder(dict[str, str]).decode


def encode_headers(headers: Mapping[str, str]) -> bytes:
    """Return headers in the form in which they travel. Raises MessageError."""
    for name, value in headers.items():
        if not (isinstance(name, str) and name):
            raise HeaderError("a header needs a name")
        if not isinstance(value, str):
            raise HeaderError(f"the value of the header {abridge(name)} must be text")
    try:
        encoded = msgspec.json.encode(dict(headers)) if headers else b""
    except UnicodeEncodeError:
        raise HeaderError("a header is not valid Unicode") from None
    if len(encoded) > MAX_SIZE and len("".join([*headers, *headers.values()]).encode()) > MAX_SIZE:
        raise headers_too_large()
    return encoded


def decode_headers(encoded: bytes | str) -> dict[str, str]:
    """Read headers from a JSON object. Raises MessageError."""
    try:
        return _decode(encoded) if encoded else {}
    except (msgspec.DecodeError, UnicodeError) as error:
        raise HeaderError(f"the headers must be a JSON object with strings for values: {error}") from None


def recode_headers(written: bytes) -> bytes:
    """Check headers that a publisher wrote as JSON, and return them encoded. Raises MessageError."""
    if len(written) > MAX_ENCODED_SIZE:
        raise headers_too_large()
    return encode_headers(decode_headers(written))


def are_encoded_headers(encoded: bytes) -> bool:
    """Say whether `encode_headers` could have written these bytes, so that they can be passed on."""
    try:
        return recode_headers(encoded) == encoded
    except HeaderError:
        return False


def headers_too_large() -> HeaderSizeError:
    return HeaderSizeError(f"the headers are larger than {MAX_SIZE:,} bytes")


def selector_names(header: str) -> list[str]:
    """Return the plain names by which a selector reads a header, if the body has no such field."""
    if header in _JMS_NAMES:
        return [header, _JMS_NAMES[header]]
    return [] if header.startswith(MARK) or header in _JMS_NAMES.values() else [header]
