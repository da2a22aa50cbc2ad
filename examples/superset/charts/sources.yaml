slice_name: Sources
viz_type: table
params:
  viz_type: table
  query_mode: raw
  all_columns: [source, status, since, open_incidents, acknowledged_incidents, minutes_since_verified]
  order_by_cols: ['["open_incidents", false]']
  table_timestamp_format: '%Y-%m-%d %H:%M'
  show_cell_bars: false
  allow_render_html: false
  row_limit: 1000
dataset_uuid: 17b701d5-cd92-5f18-9c4d-72e995bf4d04
uuid: 46190d18-54b7-5b32-9e1f-f37ab602b954
version: 1.0.0
