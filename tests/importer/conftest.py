from support.archives import archive, other_archive
from support.cases import case

__all__ = ["archive", "case", "other_archive"]
