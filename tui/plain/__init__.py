"""Line output, for pipes, logs and `--plain`."""
