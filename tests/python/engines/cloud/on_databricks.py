"""dbt-databricks, with a local Spark in place of its connection. That has no Delta, so Parquet stands in for it."""

import re

from dbt.adapters.contracts.connection import ConnectionState
from dbt.adapters.databricks.connections import DatabricksConnectionManager
from dbt.adapters.databricks.handle import DatabricksHandle
from pyspark.sql import SparkSession


def as_parquet(sql):
    """The statements that do to Parquet tables what this one does to Delta tables."""
    sql = re.sub(r"^(\s|/\*.*?\*/)*", "", sql, flags=re.S).replace("hive_metastore", "spark_catalog")
    assert not re.match(r"set\b", sql, re.I), "A SQL warehouse refuses Spark's settings"
    assert "using parquet" not in sql, "Unity Catalog manages no Parquet tables"
    sql = sql.replace("using delta", "using parquet")
    if found := re.fullmatch(r"delete from (\S+) as kept where (.*)", sql, re.S):
        assert not re.search(r"\(\s*select [^()]*\(\s*select", found[2]), "A delete takes no nested subquery"
        rest = f"select * from {found[1]} as kept where not coalesce({found[2]}, false)"
        return [
            f"create table rest using parquet as {rest}",
            f"insert overwrite {found[1]} from rest select *",
            "drop table rest",
        ]
    if found := re.fullmatch(r"create or replace table (\S+)(.*)", sql, re.S):
        return [f"drop table if exists {found[1]}", f"create table {found[1]}{found[2]}"]
    return [sql]


def stored(spark, kind, schema):
    return [name for _, name, is_temporary in spark.sql(f"show {kind} in {schema}").collect() if not is_temporary]


class Session:
    """The connection and the cursor of Databricks' client."""

    query_id = "local"

    def __init__(self, spark):
        self.spark, self.connection = spark, self

    def cursor(self):
        return Session(self.spark)

    def get_session_id_hex(self):
        return "local"

    def execute(self, sql, _bindings=None):
        for statement in as_parquet(sql):
            frame = self.spark.sql(statement)
        self.description = [(field.name, field.dataType.simpleString()) for field in frame.schema]
        self.rows = frame.collect()
        return self

    def schemas(self, _catalog, schema):
        return self.execute(f"show schemas like '{schema or '*'}'")

    def tables(self, _catalog, schema):
        self.description, self.rows = [("TABLE_NAME", "string"), ("TABLE_TYPE", "string")], []
        if self.spark.catalog.databaseExists(schema):
            views = stored(self.spark, "views", schema)
            self.rows = [(name, "VIEW" if name in views else "TABLE") for name in stored(self.spark, "tables", schema)]
        return self

    def fetchall(self):
        return self.rows

    def fetchmany(self, size):
        return self.rows[:size]

    def close(self):
        pass


class Engine:
    def __init__(self, folder):
        self.types = {"time": "timestamp_ntz", "instant": "timestamp", "number": "decimal(18, 6)"}
        settings = {
            "spark.master": "local[1]",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.defaultJavaOptions": "-XX:TieredStopAtLevel=1",
            "spark.ui.enabled": "false",
            "spark.log.level": "ERROR",
            "spark.sql.warehouse.dir": str(folder / "tables"),
            "spark.sql.shuffle.partitions": "1",
            "spark.sql.adaptive.enabled": "false",
            "spark.sql.codegen.wholeStage": "false",
            "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        }
        self.spark = spark = SparkSession.builder.config(map=settings).getOrCreate()
        self.target = {"host": "127.0.0.1", "http_path": "/sql/1.0/warehouses/local", "token": "dummy"}

        def open_locally(connection):
            connection.handle = DatabricksHandle(Session(spark), is_cluster=False)
            connection.state = ConnectionState.OPEN
            return connection

        DatabricksConnectionManager.open = staticmethod(open_locally)

    def name(self, schema, table):
        return f"{schema}.{table}"

    def query(self, sql):
        return [row.asDict() for row in self.spark.sql(sql).collect()]

    def tables(self):
        schemas = [row[0] for row in self.spark.sql("show schemas").collect()]
        return sorted(f"{schema}.{name}" for schema in schemas for name in stored(self.spark, "tables", schema))
