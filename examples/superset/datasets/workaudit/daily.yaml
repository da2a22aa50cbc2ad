table_name: daily
schema: workaudit
sql: |
  select source, task, accepted_on, accepted, lost, due, due - on_time as late,
      0.001 as loss_objective,
      0.01 as lateness_objective
  from workaudit__daily
  where accepted_on > current_date - 30
cache_timeout: 60
main_dttm_col: accepted_on
columns:
- {column_name: source, type: TEXT}
- {column_name: task, type: TEXT}
- {column_name: accepted_on, type: DATE, is_dttm: true}
- {column_name: accepted, type: BIGINT}
- {column_name: lost, type: BIGINT}
- {column_name: due, type: BIGINT}
- {column_name: late, type: BIGINT}
- {column_name: loss_objective, type: NUMERIC}
- {column_name: lateness_objective, type: NUMERIC}
metrics:
- {metric_name: accepted ids, expression: sum(accepted), d3format: ',d'}
- {metric_name: lost ids, expression: sum(lost), d3format: ',d'}
- {metric_name: loss budget spent, expression: 'sum(lost) / nullif(sum(accepted * loss_objective), 0)', d3format: ',.0%'}
- {metric_name: late ids, expression: sum(late), d3format: ',d'}
- {metric_name: lateness budget spent, expression: 'sum(late) / nullif(sum(due * lateness_objective), 0)', d3format: ',.0%'}
- {metric_name: lost share, expression: '1.0 * sum(lost) / nullif(sum(accepted), 0)', d3format: .2%}
- {metric_name: loss allowed, expression: max(loss_objective), d3format: .2%}
- {metric_name: late share, expression: '1.0 * sum(late) / nullif(sum(due), 0)', d3format: .2%}
- {metric_name: lateness allowed, expression: max(lateness_objective), d3format: .2%}
database_uuid: a4706fa4-c245-5895-b7d8-436493a34e07
uuid: 8e70b04b-a096-55ed-8c19-1e30db5f18df
version: 1.0.0
