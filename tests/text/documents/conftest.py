import pytest

from library_of_context.text.documents import Converter


@pytest.fixture(scope="module")
def converter():
    with Converter() as opened:
        yield opened


@pytest.fixture
def read(converter, tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return converter.read(tmp_path / name)

    return read
