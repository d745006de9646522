"""Which commits lie between two."""

import http.server
from functools import partial

import pytest

from commits import git
from ortmatrix.compiling.repository import Repository
from ortmatrix.errors import InputError
from support import serving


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


def test_a_build_of_one_commit_does_not_cut_the_history_short(source):
    remote = Repository(f"file://{source.location}")
    assert remote.subject(remote.commit_of("c")) == "c"
    assert "".join(map(remote.subject, remote.first_parents("a", "d"))) == "abcd"


def test_commits_of_two_histories_are_refused(source):
    with pytest.raises(InputError, match="x is not among the first parents of d"):
        source.first_parents("x", "d")


def test_a_url_gives_its_tags_and_its_head(source, tmp_path):
    git(tmp_path, "clone", "--bare", source.location, "served.git")
    git(tmp_path / "served.git", "update-ref", "HEAD", "d")
    git(tmp_path / "served.git", "update-server-info")
    files = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with serving(http.server.ThreadingHTTPServer(("127.0.0.1", 0), files)) as server:
        remote = Repository.at(f"http://127.0.0.1:{server.server_port}/served.git", tmp_path)
        assert "".join(map(remote.subject, remote.first_parents("a", "HEAD~1"))) == "abc"
        with pytest.raises(InputError, match="not found"):
            Repository(f"{remote.location}/nowhere").first_parents("a", "d")
