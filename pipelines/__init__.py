"""The work itself: from a request to a result folder."""
