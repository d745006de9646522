"""Which commits lie between two."""

import pytest

from commits import git
from ortmatrix.compiling.history import Repository
from ortmatrix.errors import InputError


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """a, b, c and d follow each other. r is a release branch from b, and x has no parent."""
    tree = tmp_path_factory.mktemp("source")
    git(tree, "init")
    for name, start in {"a": [], "b": [], "c": [], "d": [], "r": ["--detach", "b"], "x": ["--orphan", "other"]}.items():
        if start:
            git(tree, "checkout", *start)
        git(tree, "commit", "--allow-empty", "-m", name)
        git(tree, "tag", name)
    return Repository(str(tree))


@pytest.mark.parametrize(("good", "bad", "path"), [("a", "d", "abcd"), ("d", "b", "dcb"), ("r", "d", "bcd")])
def test_the_search_follows_first_parents_from_where_the_ends_part(source, good, bad, path):
    assert "".join(map(source.subject, source.first_parents(good, bad))) == path


def test_commits_of_two_histories_are_refused(source):
    with pytest.raises(InputError, match="x is not among the first parents of d"):
        source.first_parents("x", "d")
