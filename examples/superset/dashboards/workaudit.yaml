dashboard_title: workaudit
slug: workaudit
published: true
position:
  DASHBOARD_VERSION_KEY: v2
  ROOT_ID:
    id: ROOT_ID
    type: ROOT
    children: [GRID_ID]
  GRID_ID:
    id: GRID_ID
    type: GRID
    children: [ROW-1, ROW-2, ROW-3, ROW-4]
    parents: [ROOT_ID]
  ROW-1:
    id: ROW-1
    type: ROW
    children: [CHART-sources]
    parents: [ROOT_ID, GRID_ID]
    meta: {background: BACKGROUND_TRANSPARENT}
  CHART-sources:
    id: CHART-sources
    type: CHART
    children: []
    parents: [ROOT_ID, GRID_ID, ROW-1]
    meta: {chartId: 1, uuid: 46190d18-54b7-5b32-9e1f-f37ab602b954, width: 12, height: 30}
  ROW-2:
    id: ROW-2
    type: ROW
    children: [CHART-open_incidents, CHART-objectives]
    parents: [ROOT_ID, GRID_ID]
    meta: {background: BACKGROUND_TRANSPARENT}
  CHART-open_incidents:
    id: CHART-open_incidents
    type: CHART
    children: []
    parents: [ROOT_ID, GRID_ID, ROW-2]
    meta: {chartId: 2, uuid: 57367269-1630-5d56-94b0-70a4eaaa549b, width: 5, height: 36}
  CHART-objectives:
    id: CHART-objectives
    type: CHART
    children: []
    parents: [ROOT_ID, GRID_ID, ROW-2]
    meta: {chartId: 3, uuid: f7cf5a24-a19a-5ae2-9b65-7d26f9d79c47, width: 7, height: 36}
  ROW-3:
    id: ROW-3
    type: ROW
    children: [CHART-loss, CHART-lateness]
    parents: [ROOT_ID, GRID_ID]
    meta: {background: BACKGROUND_TRANSPARENT}
  CHART-loss:
    id: CHART-loss
    type: CHART
    children: []
    parents: [ROOT_ID, GRID_ID, ROW-3]
    meta: {chartId: 4, uuid: dbfe29dd-639b-50c8-9dc0-0ee9f0c9a76b, width: 6, height: 38}
  CHART-lateness:
    id: CHART-lateness
    type: CHART
    children: []
    parents: [ROOT_ID, GRID_ID, ROW-3]
    meta: {chartId: 5, uuid: c9f62c6a-581b-5442-b4c4-4b8b9f42f953, width: 6, height: 38}
  ROW-4:
    id: ROW-4
    type: ROW
    children: [CHART-ids]
    parents: [ROOT_ID, GRID_ID]
    meta: {background: BACKGROUND_TRANSPARENT}
  CHART-ids:
    id: CHART-ids
    type: CHART
    children: []
    parents: [ROOT_ID, GRID_ID, ROW-4]
    meta: {chartId: 6, uuid: 50ac5521-4445-5b5d-8913-81816e69300d, width: 12, height: 50}
metadata: {cross_filters_enabled: true, refresh_frequency: 60}
uuid: d0682665-3c1c-5db6-a969-169d0594915e
version: 1.0.0
