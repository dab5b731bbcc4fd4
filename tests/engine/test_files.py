import pytest

from bnnstan import InputError
from bnnstan.files import write_whole


def test_a_read_only_file_is_not_replaced(tmp_path):
    (path := tmp_path / "kept.csv").write_bytes(b"first")
    path.chmod(0o444)
    (link := tmp_path / "link.csv").symlink_to(path)
    for name in (path, link):
        with pytest.raises(InputError, match="read-only"):
            write_whole(name, b"second")
    assert path.read_bytes() == b"first" and set(tmp_path.iterdir()) == {path, link}
    path.chmod(0o600)
    write_whole(link, b"second")
    assert path.read_bytes() == b"second" and path.stat().st_mode & 0o777 == 0o600
