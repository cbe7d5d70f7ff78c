"""From odd replies and candidate triggers to a table of rates, and from that to a verdict."""
