"""A small workload and planted backends, with which the harness tests itself. It is built like any suite."""
