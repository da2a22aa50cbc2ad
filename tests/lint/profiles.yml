# For sqlfluff, which compiles the models and runs none.
workaudit:
  target: demo
  outputs:
    demo: {type: duckdb, path: ":memory:"}
