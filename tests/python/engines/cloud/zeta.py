"""ZetaSQL, BigQuery's own SQL front end, over tables in memory."""

import ctypes
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import wasmtime
from zetasql.core.wasm_client import WasmClient
from zetasql.wasi import get_wasm_path
from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as service
from zetasql.wasi._pb2.zetasql.public import options_pb2, type_pb2, value_pb2

# Only what BigQuery's reference has. With all of them, ZetaSQL accepts much that BigQuery does not.
FEATURES = """
    ANALYTIC_FUNCTIONS DISALLOW_GROUP_BY_FLOAT CREATE_TABLE_PARTITION_BY CREATE_TABLE_CLUSTER_BY NUMERIC_TYPE
    BIGNUMERIC_TYPE DECIMAL_ALIAS CREATE_TABLE_NOT_NULL CREATE_TABLE_FIELD_ANNOTATIONS
    CREATE_TABLE_AS_SELECT_COLUMN_LIST CREATE_VIEW_WITH_COLUMN_LIST CREATE_VIEWS_WITH_COLUMN_OPTIONS NAMED_ARGUMENTS
    JSON_TYPE JSON_ARRAY_FUNCTIONS JSON_VALUE_EXTRACTION_FUNCTIONS JSON_CONSTRUCTOR_FUNCTIONS JSON_KEYS_FUNCTION
    WITH_ON_SUBQUERY CIVIL_TIME SAFE_FUNCTION_CALL ORDER_BY_IN_AGGREGATE OMIT_INSERT_COLUMN_LIST
    NULLS_FIRST_LAST_IN_ORDER_BY IS_DISTINCT DATE_TIME_CONSTRUCTORS DATE_ARITHMETICS ADDITIONAL_STRING_FUNCTIONS
    EXTENDED_DATE_TIME_SIGNATURES
"""
TABLE_NAME = re.compile(r"`[\w-]+`\.`(\w+)`\.`(\w+)`")


class Client(WasmClient):
    """The library's own compiles for 25 s at each start, and copies byte by byte."""

    def __init__(self):
        compiled = Path(sys.prefix) / "zetasql.cwasm"

        def load(engine, path, compile=wasmtime.Module.from_file):
            if not compiled.exists():
                compiled.with_suffix(".part").write_bytes(compile(engine, path).serialize())
                compiled.with_suffix(".part").rename(compiled)
            return wasmtime.Module.deserialize_file(engine, str(compiled))

        with mock.patch.object(wasmtime.Module, "from_file", load):
            super().__init__(str(get_wasm_path()))

    def write_bytes(self, ptr, data):
        ctypes.memmove(self.address(ptr), data, len(data))

    def read_bytes(self, ptr, size):
        return ctypes.string_at(self.address(ptr), size)

    def address(self, ptr):
        return ctypes.addressof(self.memory.data_ptr().contents) + ptr % 2**32


@dataclass
class Table:
    columns: dict
    rows: list = field(default_factory=list)
    view: str | None = None
    inputs: str | None = None


class Database:
    def __init__(self):
        self.client, self.tables, self.schemas = Client(), {}, set()

    def run(self, script):
        return [self.run_one(sql) for sql in re.split(r";\s*\n(?=\s*(?:insert|alter) )", script)][-1]

    def run_one(self, sql):
        """Analyze a statement whole, and carry it out. The evaluator takes only queries, so the rest become one."""
        sql = TABLE_NAME.sub(r"`\1.\2`", sql)
        bare = re.sub(r"^(\s|/\*.*?\*/|--[^\n]*)*", "", sql, flags=re.S).strip().removesuffix(";")
        if not re.match(r"(create|insert|merge|delete|alter|drop)\b", bare, re.I):
            return self.query(bare)
        if not re.match(r"create table \S+ as \(", bare):  # Its query is all there is to it.
            self.call("Analyze", service.AnalyzeRequest(sql_statement=bare), bare)

        def match(pattern):
            return re.fullmatch(pattern, bare, re.I | re.S)

        if found := match(r"create (?:or replace )?(table|view)( if not exists)? `(.+?)`.*?\bas\s(.*)"):
            kind, may_exist, name, query = found.groups()
            if name in self.tables and may_exist:
                return Table({})
            if name in self.tables and not bare.startswith("create or replace"):
                raise NotImplementedError(f"Already exists: {name}")
            if kind == "view":
                self.tables[name] = Table(self.columns_of(query), view=query)
            else:
                self.tables[name] = self.query(query)
        elif found := match(r"insert into `(.+?)`\s*(?:\(([\w, ]+)\))?(.*)"):
            self.insert(*found.groups())
        elif found := match(
            r"merge into `(.+?)`.*?using (.*) as DBT_INTERNAL_SOURCE\s+on \(FALSE\).*insert\s+\((.*?)\).*"
        ):
            self.insert(found[1], found[3], f"select {found[3]} from {found[2]}")
        elif found := match(r"delete from `(.+?)`( as kept)? where (.*)"):
            kept = f"select * from `{found[1]}` as kept where ({found[3]}) is not true"
            self.tables[found[1]] = self.query(kept)
        elif found := match(r"alter table `(.+?)`\s+add column (.*)"):
            added = [f"cast(null as {kind}) as {name}" for name, kind in re.findall(r"(\w+) (\w+)(?:,|$)", found[2])]
            self.tables[found[1]] = self.query(f"select *, {', '.join(added)} from `{found[1]}`")
        elif found := match(r"drop schema if exists `[\w-]+`\.`(\w+)` cascade\s*"):
            self.drop_schema(found[1])
        elif found := match(r"drop (?:table|view) if exists `(.+?)`\s*"):
            self.tables.pop(found[1], None)
        elif found := match(r"create schema if not exists `[\w-]+`\.`(\w+)`\s*"):
            self.schemas.add(found[1])
        else:
            raise NotImplementedError(bare[:300])
        return Table({})

    def drop_schema(self, schema):
        self.schemas.discard(schema)
        self.tables = {name: table for name, table in self.tables.items() if not name.startswith(f"{schema}.")}

    def insert(self, name, columns, query):
        table = self.tables[name]
        names = re.findall(r"\w+", columns) if columns else list(table.columns)
        added = self.query(f"select {', '.join(names)} from `{name}` where false union all ({query})")
        for row in added.rows:
            stated = dict(zip(names, row, strict=True))
            table.rows.append([stated.get(column, value_pb2.ValueProto()) for column in table.columns])

    def columns_of(self, sql):
        response = service.AnalyzeResponse.FromString(
            self.call("Analyze", service.AnalyzeRequest(sql_statement=sql), sql)
        )
        columns = response.resolved_statement.resolved_query_stmt_node.output_column_list
        return {column.name: column.column.type for column in columns}

    def query(self, sql):
        if re.search(r"where false\s*(limit 0\s*)?$", sql) and "union" not in sql[-200:]:
            return Table(self.columns_of(sql))
        request = service.EvaluateQueryRequest(sql=sql)
        for name in self.named_in(sql):
            table = self.tables[name]
            content = request.table_content[name].table_data
            content.SetInParent()
            for row in self.rows_of(table):
                content.row.add().cell.extend(row)
        response = service.EvaluateQueryResponse.FromString(self.call("EvaluateQuery", request, sql))
        columns = {column.name or f"f{n}_": column.type for n, column in enumerate(response.prepared.columns)}
        return Table(columns, [list(row.cell) for row in response.content.table_data.row])

    def rows_of(self, table):
        if table.view is None:
            return table.rows
        inputs = repr([self.rows_of(self.tables[name]) for name in sorted(self.named_in(table.view))])
        if inputs != table.inputs:
            table.rows, table.inputs = self.query(table.view).rows, inputs
        return table.rows

    def named_in(self, sql):
        return set(re.findall(r"`(\w+\.\w+)`", sql)) & set(self.tables)

    def call(self, method, request, sql):
        language = request.options.language_options
        language.product_mode = options_pb2.PRODUCT_EXTERNAL
        language.enabled_language_features.extend(
            options_pb2.LanguageFeature.Value(f"FEATURE_{f}") for f in FEATURES.split()
        )
        request.options.default_timezone = "Asia/Kolkata"
        request.options.error_message_mode = options_pb2.ERROR_MESSAGE_MULTI_LINE_WITH_CARET
        catalog = request.simple_catalog
        catalog.builtin_function_options.language_options.CopyFrom(language)
        for alias in ("bigint", "integer"):
            catalog.named_type.add(name=alias).type.type_kind = type_pb2.TYPE_INT64
        for name in self.named_in(sql):
            table = catalog.table.add(name=name)
            for column, kind in self.tables[name].columns.items():
                table.column.add(name=column, type=kind)
        return self.client._call_grpc_method(f"ZetaSqlLocalService_{method}", request.SerializeToString())
