"""What the importer refuses. Each limit is well above anything that a real export holds."""

RECORD_BYTES = 256 * 1024 * 1024
JSON_DEPTH = 500
ZIP_DEPTH = 3
# One layer of deflate cannot pass 1,032 to 1. More takes nested or overlapping members: a ZIP bomb.
EXPANSION_RATIO = 1100
EXPANSION_ALWAYS_ALLOWED = 1024**3
# A file is not an export if this much of it is read without finding a conversation.
MAX_UNKNOWN_RECORDS = 1000
MAX_UNKNOWN_BYTES = 64 * 1024 * 1024
WARNINGS = 10_000
