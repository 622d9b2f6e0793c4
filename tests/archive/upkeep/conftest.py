import pytest

from support.archives import SMALL_EXPORT
from support.export_files import zipped


@pytest.fixture
def filled(archive):
    archive.take_file(zipped(SMALL_EXPORT), "export.zip", account="work")
    return archive
