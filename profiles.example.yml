# Copy to profiles.yml. `demo` audits the six sample scenarios; every other target needs evidence.
workaudit:
  target: demo
  outputs:
    demo:
      type: duckdb
      path: demo.duckdb

    # The file that `workaudit load` fills.
    duckdb:
      type: duckdb
      path: "{{ env_var('WORKAUDIT_WAREHOUSE', 'workaudit.duckdb') }}"
      settings:
        memory_limit: 3GB
        preserve_insertion_order: false
        # Looking for repeats among unique ids is slow, and saves little.
        disabled_compression_methods: fsst

    postgres:
      type: postgres
      host: "{{ env_var('PGHOST', '127.0.0.1') }}"
      port: "{{ env_var('PGPORT', '5432') | int }}"
      dbname: "{{ env_var('PGDATABASE', 'postgres') }}"
      user: "{{ env_var('PGUSER', 'postgres') }}"
      password: "{{ env_var('DBT_ENV_SECRET_PGPASSWORD', '') }}"
      schema: workaudit

    spark:
      type: spark
      method: session
      host: unused
      schema: workaudit
      server_side_parameters:
        spark.log.level: ERROR
        spark.ui.showConsoleProgress: "false"
        # Else Spark 4 compiles the same code again for each statement.
        spark.sql.artifact.isolation.enabled: "false"
        spark.master: "{{ env_var('SPARK_MASTER', 'local[*]') }}"
