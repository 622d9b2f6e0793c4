"""The long-running process: the receiver, the panel and the watchers."""
