"""The database that holds the raw tables, the history and the verdicts."""

from workaudit.warehouse.base import Location, Warehouse, raw_name
from workaudit.warehouse.opening import open_warehouse

__all__ = ["Location", "Warehouse", "open_warehouse", "raw_name"]
