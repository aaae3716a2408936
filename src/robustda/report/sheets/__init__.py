"""The sheets of the workbook. A module's `tabs` function is listed in `report.workbook`."""
