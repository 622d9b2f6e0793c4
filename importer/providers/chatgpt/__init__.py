"""ChatGPT's exports and backend records."""
