"""From a conversation to a prompt, through a chat template that is not trusted."""
