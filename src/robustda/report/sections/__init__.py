"""The sections of a report. Each module has `section(material)`, listed in `report.contents`."""
