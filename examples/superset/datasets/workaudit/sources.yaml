table_name: sources
schema: workaudit
sql: |
  select source, status, since, open_incidents, acknowledged_incidents, last_verified_at,
      floor(extract(epoch from now() - last_verified_at) / 60) as minutes_since_verified
  from workaudit__source_status
cache_timeout: 60
columns:
- {column_name: source, type: TEXT}
- {column_name: status, type: TEXT}
- {column_name: since, type: TIMESTAMP, is_dttm: true}
- {column_name: open_incidents, type: BIGINT}
- {column_name: acknowledged_incidents, type: BIGINT}
- {column_name: last_verified_at, type: TIMESTAMP, is_dttm: true}
- {column_name: minutes_since_verified, type: BIGINT}
metrics: []
database_uuid: a4706fa4-c245-5895-b7d8-436493a34e07
uuid: 17b701d5-cd92-5f18-9c4d-72e995bf4d04
version: 1.0.0
