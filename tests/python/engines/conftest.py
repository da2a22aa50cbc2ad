import re
from contextlib import ExitStack
from functools import cache

import pytest

from engines.stand_ins import stand_in

# fakesnow also accepts DuckDB's functions. Look a new one up in Snowflake's reference before you add it.
SNOWFLAKES_FUNCTIONS = """
    abs array_construct array_flatten array_generate_range array_size array_sort array_to_string avg bit_length
    bitor_agg cast ceil charindex chr coalesce convert_timezone count date_part dateadd datediff decimal
    dense_rank filter first_value flatten floor get greatest json_extract_path_text lag lead length lower ltrim
    max md5 min mod nullif object_construct_keep_null object_keys parse_json power rank regexp_like regexp_replace
    regexp_substr replace row_number split_part substr sum to_json transform translate trim try_parse_json upper
"""
TEXT_OR_COMMENT = re.compile(r"/\*.*?\*/|--[^\n]*|'(?:[^'\\]|\\.)*'", re.S)


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with ExitStack() as stack:
        yield cache(lambda kind: stack.enter_context(stand_in(kind, tmp_path_factory.mktemp(kind))))


@pytest.fixture
def cloud(started, kind):
    yield started(kind)
    if kind == "snowflake":
        sent = TEXT_OR_COMMENT.sub("", "\n".join(started(kind).statements()))
        assert set(re.findall(r"\b(\w+)\(", sent.lower())) <= set(SNOWFLAKES_FUNCTIONS.split())
