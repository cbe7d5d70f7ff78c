"""Detectors read replies. Some flag one reply as it arrives, and some find leads among many."""
