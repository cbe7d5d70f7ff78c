"""Reading the code and the tool calls in a reply. Nothing here runs either."""
