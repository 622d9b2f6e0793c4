"""What the importer refuses. Each limit lies well above anything that a real export holds."""

RECORD_BYTES = 256 * 1024 * 1024
JSON_DEPTH = 500
ZIP_DEPTH = 3
# One layer of deflate cannot pass 1,032 to 1. More takes nested or overlapping members: a ZIP bomb.
EXPANSION_RATIO = 1100
EXPANSION_ALWAYS_ALLOWED = 1024**3
# How much of a file may go by without one conversation before it counts as no export.
LEADING_STRANGERS = 1000
LEADING_STRANGER_BYTES = 64 * 1024 * 1024
WARNINGS = 10_000
