"""Starts Chrome, and reads and operates one of its tabs. Site-specific selectors come from vendors/."""
