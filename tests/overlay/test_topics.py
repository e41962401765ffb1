from fnmatch import fnmatchcase
from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from seshat.overlay.topics import TopicIndex, glob_covers, globs_overlap, topic_matches


def spellings(alphabet, longest):
    return ["".join(letters) for size in range(1, longest + 1) for letters in product(alphabet, repeat=size)]


NAMES = spellings("a.", 6)
MATCHED = {glob: {name for name in NAMES if fnmatchcase(name, glob)} for glob in spellings("a.*?", 4)}
SHORT = [glob for glob in MATCHED if len(glob) < 4]


def test_globs_match_as_in_a_shell():
    for glob, names in MATCHED.items():
        assert {name for name in NAMES if topic_matches(glob, name)} == names, glob


def test_globs_overlap_exactly_when_a_name_matches_both():
    for a, b in product(SHORT, SHORT):
        assert globs_overlap(a, b) == bool(MATCHED[a] & MATCHED[b]), (a, b)


def test_a_glob_covers_only_globs_that_match_less():
    covered = [(wide, narrow) for wide, narrow in product(MATCHED, SHORT) if glob_covers(wide, narrow)]
    assert {("a*", "a.*"), ("*.?", "a.?"), ("a*a", "a?a")} <= set(covered)
    for wide, narrow in covered:
        assert MATCHED[narrow] <= MATCHED[wide], (wide, narrow)


def test_many_stars_do_not_backtrack():
    assert not topic_matches("*a" * 60 + "*b", "a" * 250)
    assert topic_matches("*a" * 60 + "*b", "a" * 250 + "b")


GLOB_LISTS = st.lists(st.text("ab*?", min_size=1, max_size=4), min_size=1, max_size=3).map(",".join)


@given(st.lists(GLOB_LISTS), st.lists(st.text("ab", min_size=1, max_size=4)))
def test_the_index_finds_exactly_the_matching_globs_as_they_come_and_go(globs, topics):
    index = TopicIndex()
    for glob in globs:
        index.add(glob)
    while True:
        for topic in topics:
            assert sorted(index.matching(topic)) == sorted({g for g in globs if topic_matches(g, topic)})
        if not globs:
            break
        index.remove(globs.pop())
