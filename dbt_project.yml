name: workaudit
version: "0.3.3"
config-version: 2
require-dbt-version: [">=1.11.0", "<2.0.0"]
profile: workaudit

test-paths: [tests/data]
clean-targets: [target, logs]

flags:
  send_anonymous_usage_stats: false

# Defaults for the vars are in macros/settings.sql: dbt does not read a package's own `vars`.
models:
  workaudit:
    # On Spark, the default would be a Hive text table.
    +file_format: "{{ {'spark': 'parquet', 'databricks': 'delta'}.get(target.type, 'default') }}"
    staging:
      # A view would pin the user's tables: Postgres refuses to alter a column that a view reads.
      +materialized: ephemeral
    intermediate:
      +materialized: table
      +pre-hook: "{{ workaudit.before_step() }}"
      +post-hook: "{{ workaudit.after_step() }}"
    history:
      +materialized: incremental
      # BigQuery has no `append`. With no unique key, its merge only inserts.
      +incremental_strategy: "{{ {'bigquery': 'merge', 'duckdb': 'parallel_append'}.get(target.type, 'append') }}"
      +full_refresh: false
      +pre-hook: "{{ workaudit.before_step() }}"
      +post-hook: "{{ workaudit.after_step() }}"
    effects:
      +tags: workaudit_effects
      +materialized: table
    marts:
      +materialized: view
      +contract: {enforced: true}
      +pre-hook: "{{ workaudit.take_turn() }}"
