"""From a text that may be a payload to a finding, a note, or nothing."""
