import gzip
import random
import threading
from io import FileIO

import pytest

from seshat.broker.input import InputError, files
from seshat.filters.scan import SCANNER
from support.decoding import decode_pieces, decoder_for, spread

PARTS = [
    *(b"<m><n>%d</n></m>\n" % n for n in range(20)),
    b"<m>\n<m>inner</m>\n<m>inner</m>\n</m>",
    b"<m><![CDATA[\n<m>forged</m>\n<m>forged</m>]]></m>\n",
    b'<?xml version="1.0"?><z/>',
    b"<m><n>cut\n",
    b"<m></x></m>\n",
    b'<w xmlns="urn:w">',
    b"</w>",
]


def mapped(path, threads, work=lambda batch: batch, **options):
    with FileIO(path) as file:
        return spread(files.map_batches(file, decoder_for(path.name, **options), work, threads))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("split", [None, "m"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_blocks_and_threads_change_no_message_and_no_line(tmp_path, monkeypatch, threads, split, pack):
    chance, path = random.Random(1), tmp_path / "a.xml"
    for _ in range(10):
        data = b"".join(chance.choices(PARTS, k=150))
        path.write_bytes(pack(data))
        monkeypatch.setattr(files, "BLOCK", chance.randrange(40, 400))
        monkeypatch.setattr(files, "OVERLAP", chance.choice([0, 10, 60, 1000]))
        assert mapped(path, threads, split=split) == decode_pieces("a.xml", [data], split=split)


@pytest.mark.skipif(SCANNER != "compiled", reason="only the compiled scanner frames ahead")
@pytest.mark.parametrize("split", [None, "m"])
def test_the_threads_do_nearly_all_of_the_work(tmp_path, monkeypatch, split):
    monkeypatch.setattr(files, "BLOCK", 10_000)
    path, here = tmp_path / "a.xml", []
    path.write_bytes((b'<w xmlns="urn:w">' if split else b"") + PARTS[0] * 10_000)

    def work(batch):
        here.extend(batch if threading.current_thread() is threading.main_thread() else ())
        return batch

    assert len(mapped(path, 2, work, split=split)) == 10_000
    assert len(here) < 100  # those that are read before the first block


def test_threads_keep_what_came_before_damage(tmp_path):
    path, found = tmp_path / "a.xml.gz", []
    path.write_bytes(gzip.compress(PARTS[0] * 50_000, compresslevel=0)[:-4])
    with FileIO(path) as file, pytest.raises(InputError, match="cut off"):
        for count in files.map_batches(file, decoder_for(path.name), len, threads=2):
            found.append(count)
    assert sum(found) == 50_000


def test_threads_read_only_a_little_ahead_and_end_with_their_reader(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 1000)
    monkeypatch.setattr(files, "READ_SIZE", 1000)
    path, done, before = tmp_path / "a.xml", [], threading.active_count()
    path.write_bytes(PARTS[0] * 10_000)
    with FileIO(path) as file:
        results = files.map_batches(file, decoder_for(path.name), done.append, threads=2)
        for _ in range(5):
            next(results)
        results.close()
    assert len(done) < 20
    assert threading.active_count() == before
