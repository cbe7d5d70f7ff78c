"""A report is a fold over the events of a scan; each format is one file."""
