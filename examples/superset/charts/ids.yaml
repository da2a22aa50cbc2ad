slice_name: Ids
viz_type: table
params:
  viz_type: table
  query_mode: raw
  all_columns: [work_id, source, namespace, task, verdict, reason, state, opened_at, acknowledged_by]
  order_by_cols: ['["opened_at", true]']
  include_search: true
  table_timestamp_format: '%Y-%m-%d %H:%M'
  show_cell_bars: false
  allow_render_html: false
  row_limit: 10000
dataset_uuid: ece3a642-d723-554b-9fac-eebfbb41cf01
uuid: 50ac5521-4445-5b5d-8913-81816e69300d
version: 1.0.0
