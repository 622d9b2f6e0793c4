"""Receives history from a browser extension: protocol, pairing, staging and transports."""
