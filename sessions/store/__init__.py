"""The session store: a JSON file that moorage shares with agbrowse, and the rules for changing it."""
