"""What runs in a worker: the measurements as they were reported, mistakes included."""
