"""One file a backend. Each imports its library at the top, so that a failure to load is `unavailable`."""
