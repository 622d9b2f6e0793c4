"""The sites whose history is kept: the name that is stored, and the one that people use."""

SITES = {"chatgpt": "ChatGPT", "claude": "Claude", "gemini": "Gemini", "grok": "Grok"}
PROVIDERS = tuple(SITES)
