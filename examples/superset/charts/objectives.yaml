slice_name: Objectives over 30 days
viz_type: table
params:
  viz_type: table
  query_mode: aggregate
  groupby: [source, task]
  metrics: [accepted ids, lost ids, loss budget spent, late ids, lateness budget spent]
  order_desc: true
  table_timestamp_format: '%Y-%m-%d %H:%M'
  show_cell_bars: false
  allow_render_html: false
  row_limit: 1000
dataset_uuid: 8e70b04b-a096-55ed-8c19-1e30db5f18df
uuid: f7cf5a24-a19a-5ae2-9b65-7d26f9d79c47
version: 1.0.0
