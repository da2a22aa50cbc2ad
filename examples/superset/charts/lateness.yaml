slice_name: Lateness by day of acceptance
viz_type: echarts_timeseries_line
params:
  viz_type: echarts_timeseries_line
  metrics: [late share, lateness allowed]
  x_axis: accepted_on
  time_grain_sqla: P1D
  y_axis_format: .2%
  x_axis_time_format: '%b %d'
  markerEnabled: true
  show_legend: true
  rich_tooltip: true
  row_limit: 1000
dataset_uuid: 8e70b04b-a096-55ed-8c19-1e30db5f18df
uuid: c9f62c6a-581b-5442-b4c4-4b8b9f42f953
version: 1.0.0
