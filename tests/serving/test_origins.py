"""Who may call the server. The foreign names are only ever headers, sent to a test's own server."""

import pytest
from starlette.datastructures import Headers

from keras_capsmlc.serving.origins import Admission
from tests.serving.running import call, running, send

PREDICT, BODY = "/v1/models/books:predict", b'{"instances": ["dragon"]}'
DESK = "https://desk.example"


@pytest.fixture(scope="module")
def url(quick_model):
    allowed = {"allow_host": ["Tagger.example"], "allow_origin": ["https://Desk.example:443/"]}
    with running(quick_model, **allowed) as url:
        yield url


@pytest.mark.parametrize("path", [PREDICT, "/", "/metrics", "/v1/projects", "/page/labels"])
def test_a_foreign_host_or_origin_is_refused_on_every_route(url, path):
    for flag, header in (("host", "other.example"), ("origin", "https://other.example")):
        status, answer = call(url + path, BODY if path == PREDICT else None, **{flag: header})
        assert status == 403 and f"--allow_{flag}" in answer["error"]


def test_an_allowed_name_is_answered_and_an_allowed_site_may_read_the_answer(url):
    own = {"Host": "tagger.example", "Origin": "https://tagger.example"}
    assert call(url + PREDICT, BODY, **own)[0] == 200
    asking = {"Access_Control_Request_Method": "POST"}
    asking["Access_Control_Request_Headers"] = "content-type"
    for status, headers, _ in (
        send(url + PREDICT, None, "OPTIONS", Origin=DESK, **asking),
        send(url + PREDICT, BODY, Origin=DESK),
    ):
        assert (status, headers["Access-Control-Allow-Origin"]) == (200, DESK)


@pytest.mark.parametrize(
    ("host", "locally", "in_a_container"),
    [
        ("localhost:9000", True, True),
        ("LOCALHOST.", True, True),
        ("[::1]:8501", True, True),
        ("tagger:8501", False, True),
        ("192.0.2.7:8501", False, True),
        ("host.docker.internal:8501", False, True),
        ("localhost.other.example", False, False),
        ("127.0.0.1.other.example:8501", False, False),
        ("other.example:80@localhost", False, False),
        ("", False, False),
    ],
)
def test_the_names_that_need_no_flag(host, locally, in_a_container):
    for address, expected in (("127.0.0.1", locally), ("0.0.0.0", in_a_container)):
        objection = Admission(address, (), ()).objection(Headers({"host": host}))
        assert (objection is None) == expected


@pytest.mark.parametrize(
    ("origin", "site", "admitted"),
    [
        ("http://127.0.0.1:8501", "", True),
        ("https://proxy.example", "same-origin", True),
        ("https://other.example", "cross-site", False),
        ("http://127.0.0.1:3000", "same-site", False),
        ("null", "", False),
    ],
)
def test_only_the_servers_own_page_needs_no_flag(origin, site, admitted):
    headers = Headers({"host": "127.0.0.1:8501", "origin": origin, "sec-fetch-site": site})
    assert (Admission("127.0.0.1", (), ()).objection(headers) is None) == admitted
