"""The built-in suites. The harness finds them through entry points, in the same way as it finds plug-in suites."""
