from support.archives import archive, other_archive

__all__ = ["archive", "other_archive"]
