"""Events that a process could not store before it ended, as words for its own log. No formatter alters them."""

import re
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence

from workaudit.errors import WorkauditError

# Container runtimes split a line at 16 kB.
_BYTES_PER_WORD = 8000
_WORD = re.compile(rb"workaudit-unwritten:([\w-]*)")
_ALPHABET = b"-_"


def as_words(writes: Sequence[bytes]) -> Iterator[str]:
    packed = b64encode(zlib.compress(b"".join(writes)), _ALPHABET).rstrip(b"=")
    if len(packed) <= _BYTES_PER_WORD or len(writes) == 1:
        yield f"workaudit-unwritten:{packed.decode()}"
        return
    step = max(1, len(writes) * _BYTES_PER_WORD // (2 * len(packed)))
    for start in range(0, len(writes), step):
        yield from as_words(writes[start : start + step])


def found_in(line: bytes) -> Iterator[bytes]:
    for packed in _WORD.findall(line):
        try:
            yield zlib.decompress(b64decode(packed + b"==", _ALPHABET))
        except (ValueError, zlib.error):
            raise WorkauditError("its events are cut short") from None
