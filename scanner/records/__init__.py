"""The frozen values that pass between the stages of a scan, and into its journal."""
