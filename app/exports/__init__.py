"""Writes conversations in formats that other programs read."""
