slice_name: Incidents that are not closed
viz_type: table
params:
  viz_type: table
  query_mode: aggregate
  groupby: [source, verdict, task, state]
  metrics: [ids]
  order_desc: true
  table_timestamp_format: '%Y-%m-%d %H:%M'
  show_cell_bars: false
  allow_render_html: false
  row_limit: 1000
dataset_uuid: ece3a642-d723-554b-9fac-eebfbb41cf01
uuid: 57367269-1630-5d56-94b0-70a4eaaa549b
version: 1.0.0
