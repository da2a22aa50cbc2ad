workaudit:
  target: file
  outputs:
    # duck.py has attached the file as `warehouse` to this instance before dbt connects.
    file:
      type: duckdb
      path: "{{ env_var('WORKAUDIT_INSTANCE') }}"
      attach: [{path: ":memory:", alias: warehouse}]
      database: warehouse
      schema: "{{ env_var('WORKAUDIT_SCHEMA') }}"
      settings: {search_path: warehouse.main}
      # An instance that outlives its audit grows with each one, and a watch runs for months.
      keep_open: false

    # profile.py takes a URL apart. dbt keeps a DBT_ENV_SECRET_ value out of its logs and artifacts.
    url:
      type: postgres
      host: "{{ env_var('WORKAUDIT_PGHOST', env_var('PGHOST', '')) }}"
      port: "{{ env_var('WORKAUDIT_PGPORT', env_var('PGPORT', '5432')) | int }}"
      user: "{{ env_var('WORKAUDIT_PGUSER') }}"
      password: "{{ env_var('DBT_ENV_SECRET_WORKAUDIT') }}"
      dbname: "{{ env_var('WORKAUDIT_PGDATABASE') }}"
      sslmode: "{{ env_var('WORKAUDIT_PGSSLMODE', env_var('PGSSLMODE', '')) }}"
      sslcert: "{{ env_var('WORKAUDIT_PGSSLCERT', env_var('PGSSLCERT', '')) }}"
      sslkey: "{{ env_var('WORKAUDIT_PGSSLKEY', env_var('PGSSLKEY', '')) }}"
      sslrootcert: "{{ env_var('WORKAUDIT_PGSSLROOTCERT', env_var('PGSSLROOTCERT', '')) }}"
      schema: "{{ env_var('WORKAUDIT_SCHEMA') }}"
