"""Helpers and planted backends that several test files use."""
