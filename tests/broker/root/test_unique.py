import pytest
from hypothesis import given
from hypothesis import strategies as st

from seshat.broker.common.errors import ConfigError
from seshat.broker.config import make_config
from seshat.broker.root import UniqueTopics
from seshat.broker.root.unique import KEY_SIZE, KeyMaker
from seshat.filters.batch import Batch
from seshat.filters.index import Index, index
from seshat.overlay.envelope import Envelope
from support.brokers import readings

NAMES = st.sampled_from("abc")
ROOTS = st.sampled_from(["<a>{}</a>", '<r b="4">{}</r>', '<a a="5">{}</a>'])
TEXTS = st.sampled_from(["", " ", "1", " 1\n", "&#49;", "<![CDATA[2]]>", "é", "e\u0301"])
ELEMENTS = st.recursive(
    TEXTS,
    lambda inner: st.builds(
        lambda name, attribute, content: f"<{name}{attribute}>{''.join(content)}</{name}>",
        NAMES,
        st.sampled_from(["", ' a="1"', ' b=" 2"', ' x:a="3" a=""']),
        st.lists(inner, max_size=3),
    ),
)
PATHS = st.builds(
    lambda steps, last: "".join(steps) + last,
    st.lists(st.builds(str.__add__, st.sampled_from(["/", "//"]), NAMES), max_size=2),
    st.sampled_from(["/a", "//b", "/c", "//@a", "//@b"]),
).map(lambda path: path.removeprefix("//"))


def seen_for(most=1000, warnings=None, **topic):
    config = make_config({"topics": {"t": topic}})
    warnings = [] if warnings is None else warnings
    return UniqueTopics(config.topics, Index(), most, lambda text, **_: warnings.append(text)).recent["t"]


def admitted(seen, messages, now=0.0):
    batch = Batch.of(messages)
    new = seen.drop_repeats(Envelope("t", batch), seen.maker.keys_of(batch), set(), now)
    seen.add(new.unique_keys, now)
    return list(new.batch)


@pytest.mark.parametrize(
    ("paths", "one", "other", "is_repeat"),
    [
        (["id"], "<a><id>1</id><v>1</v></a>", '<b id=" &#49; "/>', True),
        (["id"], "<a><id>1</id></a>", "<a><id>1.0</id></a>", False),
        (["id"], "<a/>", "<a/>", False),
        (["id"], "<a><id> </id></a>", "<a><id> </id></a>", False),
        (["id"], "<a><id>1</id><id>2</id></a>", "<a><id>1</id><id>3</id></a>", False),
        (["/a/id"], "<a><id>1</id><b><id>2</id></b></a>", "<a><id>1</id></a>", True),
        (["x", "y"], '<a x="1" y="23"/>', '<a x="12" y="3"/>', False),
        (["x", "y"], '<a x="1"/>', '<a x="1"/>', False),
        (["p[@k = id]/@v"], '<a><p k="id" v="1"/><p k="x" v="2"/></a>', '<a><p k="id" v="1"/></a>', True),
        (["*"], "<a>1</a>", "<a>1</a>", True),
        (["*"], '<a v="1">1</a>', '<a v="2">1</a>', False),
    ],
)
def test_what_is_a_repeat(paths, one, other, is_repeat):
    assert len(admitted(seen_for(unique=paths), [one.encode(), other.encode()])) == 2 - is_repeat


@given(st.lists(PATHS, min_size=1, max_size=2), st.lists(ELEMENTS, min_size=1, max_size=4), ROOTS)
def test_both_scanners_give_the_same_keys(paths, contents, root):
    batch = Batch.of(root.format(content).encode() for content in contents)
    scanned = KeyMaker(paths, Index()).keys_of(batch)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(index, "SCANNER", "lxml")
        assert KeyMaker(paths, Index()).keys_of(batch) == scanned


def test_a_key_is_forgotten_after_its_time_however_often_it_was_repeated():
    seen, message = seen_for(unique=["n"], unique_for="100s"), readings([1])
    assert [now for now in range(1, 300, 7) if admitted(seen, message, now)] == [1, 106, 211]


def test_beyond_the_limit_the_oldest_keys_go_with_a_warning():
    seen = seen_for(most=1000, warnings=(warnings := []), unique=["n"])
    admitted(seen, readings(range(1000)))
    assert not warnings
    admitted(seen, readings(range(1000, 5000)))
    assert sum(len(bucket.keys) for bucket in seen.buckets) <= 1000 * KEY_SIZE and warnings
    assert admitted(seen, readings([0, 4100, 4999])) == readings([0])


@pytest.mark.parametrize("path", ["", "a = 1", "a & b", "a["])
def test_what_is_no_field_is_refused_by_its_key(path):
    with pytest.raises(ConfigError, match=r"topics\.t\.unique: expected a field"):
        seen_for(unique=[path])


def test_repeats_are_counted_at_the_child_where_they_were_published(serve):
    root = serve(config='[topics.t]\nunique = ["n"]')
    child = serve("--parent", root.address).connected()
    subscriber = child.subscriber("*")
    root.publish(readings([1, 2]), "t")
    totals = child.publish(readings([2, 3, 1, 3]), "t")
    assert (totals["accepted"], totals["duplicates"]) == (1, 3)
    assert subscriber.bodies(3) == readings([1, 2, 3])
    assert root.stats()["duplicates"] == child.stats()["duplicates"] == 3
