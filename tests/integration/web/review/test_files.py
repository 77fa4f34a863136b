import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals.formats.files import texts
from tests.harness.files import image, pdf
from tests.harness.records import now

pytestmark = pytest.mark.one_database


@pytest.fixture
def attached(cast):
    def attach(data, name, **fields):
        file_id = cast.agent.upload(data, name)
        return cast.agent.park(attachments=[file_id], **fields), f"/files/{file_id}/"

    return attach


def test_the_pages_list_files_without_reading_them(desk, client_of, cast, attached):
    action, url = attached(b"<html>", "<i>invoice\u202egnp.pdf", context={"attachment_paths": ["/srv/a"]})
    pages = [
        (desk, f"/actions/{action.id}/"),
        (client_of(cast.auditor), f"/admin/approvals/action/{action.id}/change/"),
    ]
    for client, path in pages:
        with CaptureQueriesContext(connection) as queries:
            html = client.get(path).text
        assert not [one for one in queries if "approvals_file" in one["sql"]]
        assert all(words in html for words in (url, "U+202E", "but its content is text/html", "6\xa0bytes"))
        assert not any(words in html for words in ("<i>", "\u202e", "<file-preview", "<h2>Context"))


@pytest.mark.parametrize(
    ("data", "media_type", "disposition"),
    [
        (image(), "image/png", "inline"),
        (pdf(), "application/pdf", "inline"),
        (b"alert(1)", "text/plain", "attachment"),
        (b"<svg/>", "application/octet-stream", "attachment"),
        (b"<html>", "application/octet-stream", "attachment"),
        (b"<?xml version='1.0'?><x/>", "application/octet-stream", "attachment"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_only_images_and_pdfs_open_in_the_browser(desk, attached, data, media_type, disposition):
    _, url = attached(data, '../a"b\u202e\\.png')
    for response, wanted in [(desk.get(url), "attachment"), (desk.get(f"{url}view/"), disposition)]:
        assert (response.content, response["Content-Type"]) == (data, media_type)
        assert response["Content-Disposition"] == f'{wanted}; filename=".._a\\"b__.png"'
        assert (response["X-Content-Type-Options"], response["Cache-Control"]) == ("nosniff", "no-store")
        assert "default-src 'none'" in response["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("name", "data", "shown", "absent"),
    [
        ("a.txt", "Do <b>pay\u200b".encode(), "U+200B", "<b>pay"),
        ("a.txt", b"x" * 100_000, "x" * 100_000, "Only"),
        ("a.txt", b"x" * 100_001, "Only the first 100,000 characters", "<table"),
        ("a.log", b"10:00,1 up\n10:01,2 down\n", "10:00,1 up", "<table"),
        ("a.txt", "a\tb\r\n<b>é\t2\r\n".encode("utf-16"), "&lt;b&gt;é</div></td>", "r-note"),
        ("a.csv", "a;b\n£;€\n".encode("cp1252"), "read as Windows-1252", "Ł"),
        ("a.csv", b"a,b\n" * 500, "500 rows", "r-note"),
        ("a.csv", b"a,b\n" * 501, "Only a part is shown: the first 500 rows", '"row">501<'),
        ("a.csv", b"a," * texts.READ_BYTES, "its first row is too long", "<table"),
        ("a.csv", b'a,b\n"1,2\n3,4\n', "line 3 cannot be read as CSV", "<table"),
        ("a.csv", b"amount\n1,50\n2,75\n", "differ in their number of cells", "Only"),
        ("a.csv", b"x;1,50\ny;2,75\n", "could also be split at commas", "Only"),
        ("a.png", image()[:-100], "damaged or cut short", "<img"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_preview_says_what_it_left_out_or_assumed(desk, attached, name, data, shown, absent):
    html = desk.get(f"{attached(data, name)[1]}preview/").text
    assert shown in html
    assert absent not in html


def test_bulk_approval_leaves_out_an_action_with_files(desk, cast, attached):
    actions = [attached(b"Pay", "a.txt")[0], cast.agent.park()]
    ids = [str(one.id) for one in actions]
    assert desk.get("/bulk/", {"id": ids}).text.count("This has files to look at") == 1
    desk.post("/bulk/", {"id": ids, "intent": "approve"})
    assert [now(one).status for one in actions] == ["pending", "approved"]


@pytest.mark.parametrize(("data", "is_same"), [(b"Pay 5", True), (b"Pay 9", False)])
def test_a_precedent_or_a_last_round_is_the_same_only_with_the_same_files(
    desk, cast, attached, data, is_same
):
    earlier = cast.reviewer.reject(attached(b"Pay 5", "a.txt")[0], comment="No", changes_requested=True)
    html = desk.get(f"/actions/{attached(data, 'a.txt', revises=str(earlier.id))[0].id}/").text
    assert ["The same preview and payload" in html, "Neither the preview" in html] == [is_same] * 2
    assert ("<h3>Files</h3>" in html) is not is_same


def test_search_finds_an_action_by_a_files_name(desk, attached):
    action, _ = attached(b"Pay", "Contract-77.txt")
    assert [str(action.id) in desk.get("/rows/", {"q": q}).text for q in ("contract-77", "78")] == [
        True,
        False,
    ]
