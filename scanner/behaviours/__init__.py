"""What a reply may show. Each kind is one file."""
