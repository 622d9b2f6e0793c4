"""Reads exports into the archive: containers, then records, then one module per provider."""
