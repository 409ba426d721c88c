"""The report's page, tables and figures. Their numbers come from `signdet.analysis`."""
