"""A file's bytes, and its format. Compression is told by the first bytes, since exports often have no suffix."""

import codecs
import io
import re
from pathlib import Path
from typing import IO, Literal, cast

from workaudit.errors import EvidenceError

MAX_LINE_BYTES = 8 * 2**20
NOT_UTF8 = "is not UTF-8 text. Save it as UTF-8"
COMPRESSED = r"\.(?:gz|zstd?|bz2|lz4)"
_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh91AY": "bz2", b"\x04\x22\x4d\x18": "lz4"}
_SUFFIXES = re.compile(r"\.(parquet|n?d?jsonl?|log|csv|tsv|xlsx)(?![a-z])")
_HEADER = re.compile(rb'("?[A-Za-z_][\w.]*"?[,;\t|]){2,}"?[A-Za-z_][\w.]*"?\r?\n')


def codec_of(path: Path) -> str | None:
    with path.open("rb", buffering=0) as file:
        start = re.sub(rb"^BZh\d", b"BZh9", file.read(8))
    return next((codec for magic, codec in _CODECS.items() if start.startswith(magic)), None)


def open_bytes(path: Path) -> IO[bytes]:
    if not (codec := codec_of(path)):
        return path.open("rb", buffering=2**16)
    import pyarrow as pa  # Only here: the import takes as long as a small audit's SQL.

    return cast("IO[bytes]", io.BufferedReader(pa.CompressedInputStream(pa.OSFile(bytes(path)), codec)))


def opening(path: Path) -> bytes:
    """Empty only if the file is blank."""
    try:
        with open_bytes(path) as stream:
            start = stream.read(2**12).removeprefix(codecs.BOM_UTF8).strip()
            return start or stream.read(MAX_LINE_BYTES).strip()
    except OSError as damage:
        raise EvidenceError(path, f"cannot be read to its end: {damage.strerror or damage}") from None


def refuse_unless_text(path: Path) -> None:
    """Else all of its lines would pass for no records."""
    start = opening(path).lstrip(b"\0")
    if b"\0" in start[:8] or start[:400].decode(errors="replace").count("\ufffd") > 50:
        raise EvidenceError(path, "is not UTF-8 text, plain or compressed with gzip, zstd, bzip2 or lz4", 1)


def file_format(path: Path) -> Literal["parquet", "jsonl", "delimited"]:
    """A JSON document is read as JSON Lines, and a workbook as delimited text."""
    *_, suffix = "", *_SUFFIXES.findall(path.name.lower())
    if suffix not in ("", "log"):
        return "parquet" if suffix == "parquet" else "jsonl" if "json" in suffix else "delimited"
    if (start := opening(path)).startswith(b"PAR1\x15"):
        return "parquet"
    is_json = not _HEADER.match(start) if suffix else re.search(rb'(?m)^\0*(\[\s*)?\{\s*"', start)
    return "jsonl" if is_json else "delimited"
