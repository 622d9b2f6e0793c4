"""Turns conversations into HTML in which chat text can do nothing, for the panel and the HTML export."""
