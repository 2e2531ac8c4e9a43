"""The built-in suites. The harness finds them through entry points, as it does anyone else's."""
