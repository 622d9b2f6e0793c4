"""Turns files, folders and ZIPs into JSON records, with no knowledge of any provider."""
