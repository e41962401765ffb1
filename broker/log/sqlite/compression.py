"""Compresses the large bodies in `log.sqlite`.

SQLite writes every byte twice: to its write-ahead log, and later to the file. Under load that limits the
broker, and LZ4 shrinks a run of similar messages in less time than it takes to write them.
"""

import lz4.frame

from ...storage import DamageError

LARGE_BODY = 1 << 20  # a smaller commit means that the disk is keeping up
SAMPLE_SIZE = 32 << 10
MAGIC = b"\x04\x22\x4d\x18"  # every LZ4 frame begins so, and no MessagePack array does


def compressed(body: bytes) -> bytes:
    """Returns what to store for a record's body. What would not shrink to half is not worth the time."""
    if len(body) < LARGE_BODY or 2 * len(_compress(body[:SAMPLE_SIZE])) > SAMPLE_SIZE:
        return body
    return _compress(body)


def decompressed(stored: bytes) -> bytes:
    if not stored.startswith(MAGIC):
        return stored
    try:
        return bytes(lz4.frame.decompress(stored))
    except RuntimeError as error:
        raise DamageError(f"a record cannot be decompressed ({error})") from None


def _compress(data: bytes) -> bytes:
    return bytes(lz4.frame.compress(data, block_size=lz4.frame.BLOCKSIZE_MAX4MB, block_linked=False))
