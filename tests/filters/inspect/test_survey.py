import pytest

from seshat.filters.errors import MessageError
from seshat.filters.inspect import Survey, near_name
from support.language import holding, verdict


def survey_of(*messages, **options):
    survey = Survey(**options)
    for message in messages:
        survey.add(message.encode())
    return survey


def test_a_field_has_types_counts_and_a_few_samples():
    row = survey_of(holding("1", "2", "N/A"), holding("2", "4"), holding()).rows()[1]
    assert row == {
        "name": "v",
        "path": "/m/v",
        "types": ["number", "text"],
        "count": 5,
        "messages": 2,
        "samples": ["1", "2", "N/A"],
    }


def test_every_type_is_told_apart():
    row = survey_of(
        holding("", "1", "TRUE", "14:03", "25/12/2021", "2021-03-07T14:03Z", "x"), day_first=True
    ).rows()[1]
    assert row["types"] == ["empty", "number", "boolean", "time", "date", "datetime", "text"]


def test_every_path_works_in_a_query():
    message = "<x:m xmlns:x='urn:x' x:id='1'><not><a.b c='2'/></not></x:m>"
    paths = [row["path"] for row in survey_of(message).rows()]
    assert paths == ["/m", "/m/@id", "/m/not", "/m/not/a.b", "/m/not/a.b/@c"]
    assert all(verdict(f"EXISTS {path}", message) for path in paths)


def test_memory_is_bounded_and_says_so():
    survey = survey_of(*(f"<f{n}/>" for n in range(100)), max_fields=10)
    assert len(survey.rows()) == 10
    assert survey.incomplete


def test_a_bad_message_counts_for_nothing():
    survey = Survey()
    with pytest.raises(MessageError):
        survey.add(b"<a><b></a>")
    assert (survey.messages, survey.rows()) == (0, [])


@pytest.mark.parametrize(
    ("name", "near"),
    [("PRICE", "Price"), ("Pirce", "Price"), ("Price", None), ("Volume", None), ("ix", None)],
)
def test_a_near_name_differs_in_case_or_by_a_slip(name, near):
    assert near_name(name, {"Price", "id"}) == near
