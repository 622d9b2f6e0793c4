"""The local web page for searching, reading, importing and answering offers, and the HTTP API behind it."""
