"""The course of a scan, from the probes to what was covered."""
