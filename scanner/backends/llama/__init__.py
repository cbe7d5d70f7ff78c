"""llama.cpp in a child process. `backend` is the parent's side, and `worker` the child's."""
