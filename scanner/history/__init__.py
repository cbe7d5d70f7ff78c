"""The scans that are stored on this machine."""
