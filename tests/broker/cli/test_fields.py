import json

from support.programs import cli


def fields(*arguments, stdin=""):
    return cli("fields", *arguments, stdin=stdin)


def test_files_are_summed_up_and_a_missing_one_is_reported(tmp_path):
    (first := tmp_path / "a.xml").write_text("<m><p>1</p></m>")
    (second := tmp_path / "b.xml").write_text("<m><p>N/A</p></m>")
    run = fields(first, tmp_path / "absent.xml", second)
    assert run.stdout.splitlines()[1].split() == ["/m/p", "number,text", "2", "1", "|", "N/A"]
    assert run.returncode == 2
    assert "absent.xml" in run.stderr


def test_json_of_the_first_messages_in_a_wrapper():
    wrapper = "<all><d>25/12/2014</d><d>soon</d></all>"
    run = fields("--json", "--split", "d", "--day-first", "--limit", "1", stdin=wrapper)
    row = json.loads(run.stdout)
    assert (row["path"], row["types"], row["samples"], run.returncode) == ("/d", ["date"], ["25/12/2014"], 0)


def test_a_listing_that_is_empty_or_cut_short_says_so():
    assert "no message" in fields().stderr
    assert "not listed" in fields(stdin="".join(f"<f{n}/>" for n in range(2001))).stderr


def test_a_live_broker_is_listed_as_its_messages_would_be(serve):
    broker, message = serve(), "<m id='7'><p>1.5</p></m>"
    broker.publish([message.encode()])
    for options in ([], ["--json"]):
        run = fields("--broker", broker.address, *options)
        assert "/m/@id" in run.stdout
        assert (run.returncode, run.stdout) == (0, fields(*options, stdin=message).stdout)


def test_a_broker_and_files_do_not_mix(serve):
    for arguments in (["--broker", serve().address, "a.xml"], ["--tls"]):
        run = fields(*arguments)
        assert run.returncode == 2
        assert "--broker" in run.stderr
