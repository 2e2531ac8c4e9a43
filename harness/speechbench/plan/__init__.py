"""From a suite's suite.yaml and the flags to a Plan: cases by backends."""
