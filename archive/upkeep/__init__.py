"""Backing up, restoring, verifying and forgetting."""
