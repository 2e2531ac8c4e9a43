"""What suites and backends build on. Runs on Python 3.9, and imports torch only when a device is opened."""
