import pytest

from moorage.core.private_files import output_file, write_atomically


def test_unfinished_output_leaves_the_old_file_and_nothing_else(tmp_path):
    write_atomically(tmp_path / "kept", b"old")

    def fail_halfway():
        with output_file(tmp_path / "kept") as file:
            file.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"kept": b"old"}
