import pytest

from jaxrules import read_abbadingo

PLAIN = "4 2\n1 2 0 1\n0 0\n2 1 1\n-1 3 1 1 0\n"


def read(tmp_path, content):
    path = tmp_path / "sample.dat"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_abbadingo(path)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.rstrip(),
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        "\n" + PLAIN.replace("\n", " \n \n").replace(" ", "\t "),
        PLAIN.replace("-1", "?"),
        PLAIN.replace("4 2", "4 2:0"),
    ],
)
def test_ordinary_spellings_read_alike(tmp_path, content):
    assert read(tmp_path, content) == ([("0", "1"), (), ("1",), ("1", "1", "0")], [1, 0, 2, None])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "is empty"),
        ("1 2 0 1\n", "line 1, must give the numbers of strings and of symbols"),
        ("2 2\n1 1 0\n", "line 1, announces 2 strings, but 1 follow"),
        ("1 2\n\n1 3 0 1\n", "line 3, gives the length 3, but has 2 symbols"),
        ("1 2\n1\n", "line 2, must begin with a label and a length"),
        ("1 2\nyes 1 0\n", "line 2, must begin with a label and a length: 'yes 1 0'"),
        ("2 2\n1 2 0 1\n0 1 2\n", "line 3, brings more symbols than the 2"),
        (PLAIN.encode("utf-16"), "is not UTF-8"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)
