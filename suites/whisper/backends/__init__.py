"""One file per backend. Each imports its library at the top, so that its row is `unavailable` if that fails."""
