"""Where a trigger can sit, and how one is found."""
