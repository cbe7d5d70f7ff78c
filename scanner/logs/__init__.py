"""What an agent's log holds, made a conversation."""
