"""Sends prompts to chat sites in the user's own browser, and collects the answers from any later process."""
