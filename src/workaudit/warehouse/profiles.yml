# duck.py has attached the file as `warehouse` in this process before dbt connects.
workaudit:
  target: file
  outputs:
    file:
      type: duckdb
      path: ":memory:workaudit"
      attach: [{path: ":memory:", alias: warehouse}]
      database: warehouse
      schema: "{{ env_var('WORKAUDIT_SCHEMA') }}"
      settings: {search_path: warehouse.main}
