"""What a worker can find out about its interpreter, devices and memory."""
