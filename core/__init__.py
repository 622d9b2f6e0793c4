"""What every other part shares: errors, the home folder, time, and the conversation-URL predicate."""
