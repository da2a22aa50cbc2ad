table_name: incidents
schema: workaudit
sql: |
  select source, namespace, work_id, task, verdict, reason, state, opened_at, acknowledged_by
  from workaudit__incidents
  where closed_at is null
cache_timeout: 60
columns:
- {column_name: source, type: TEXT}
- {column_name: namespace, type: TEXT}
- {column_name: work_id, type: TEXT}
- {column_name: task, type: TEXT}
- {column_name: verdict, type: TEXT}
- {column_name: reason, type: TEXT}
- {column_name: state, type: TEXT}
- {column_name: opened_at, type: TIMESTAMP, is_dttm: true}
- {column_name: acknowledged_by, type: TEXT}
metrics:
- {metric_name: ids, expression: count(*), d3format: ',d'}
database_uuid: a4706fa4-c245-5895-b7d8-436493a34e07
uuid: ece3a642-d723-554b-9fac-eebfbb41cf01
version: 1.0.0
