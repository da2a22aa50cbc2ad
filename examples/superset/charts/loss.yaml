slice_name: Loss by day of acceptance
viz_type: echarts_timeseries_line
params:
  viz_type: echarts_timeseries_line
  metrics: [lost share, loss allowed]
  x_axis: accepted_on
  time_grain_sqla: P1D
  y_axis_format: .2%
  x_axis_time_format: '%b %d'
  markerEnabled: true
  show_legend: true
  rich_tooltip: true
  row_limit: 1000
dataset_uuid: 8e70b04b-a096-55ed-8c19-1e30db5f18df
uuid: dbfe29dd-639b-50c8-9dc0-0ee9f0c9a76b
version: 1.0.0
