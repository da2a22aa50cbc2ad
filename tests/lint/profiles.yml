# For sqlfluff, which compiles and runs nothing. Some data tests exist only on `demo`, and the rest only off it.
workaudit:
  target: "{{ env_var('LINT_TARGET', 'demo') }}"
  outputs:
    demo: {type: duckdb, path: ":memory:"}
    other: {type: duckdb, path: ":memory:"}
