"""Files in a real browser. Whatever a hostile one would fetch is on a receiver of this test's own."""

from io import BytesIO

import pytest
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect

from tests.harness.files import image, pdf
from tests.harness.receivers import Receiver
from tests.harness.waits import eventually

pytestmark = pytest.mark.one_database


def attach(agent, files):
    ids = {name: agent.upload(data, name)["id"] for name, data in files.items()}
    return f"/actions/{agent.park(attachments=list(ids.values()))['id']}/", ids


def shows_the_blue_page(frame):
    picture = Image.open(BytesIO(frame.screenshot())).convert("RGB")
    return picture.getpixel((picture.width // 2, 200)) == (0, 0, 255)


def hostile(url):
    markup = f'<img src="{url}"/><script>fetch("{url}")</script><script src="{url}"></script>'
    script = f"app.launchURL('{url}'); this.submitForm('{url}'); app.doc.getURL('{url}')"
    style = f'<?xml-stylesheet href="{url}"?>'
    svg = 'xmlns="http://www.w3.org/2000/svg"'
    return {
        "acts.pdf": pdf(
            f"/OpenAction << /S /URI /URI ({url}) /Next << /S /SubmitForm /F ({url}) >> >>",
            f"/AA << /O << /S /JavaScript /JS ({script}) >> >> "
            f"/Annots [<< /Subtype /Link /Rect [0 0 600 400] /A << /S /URI /URI ({url}) >> >>]",
        ) + markup.encode(),
        "page.html": f"<html>{markup}".encode(),
        "drawing.png": f'<svg {svg}><image href="{url}"/>{markup}</svg>'.encode(),
        "sheet.xml": f'{style}<x xmlns="http://www.w3.org/1999/xhtml">{markup}</x>'.encode(),
        "polyglot.html": image("GIF") + markup.encode(),
        f"{markup[:100]}.csv": f"a,b\n1,{markup}\n".encode(),
        "words.txt": f"Words {markup}".encode(),
    }  # fmt: skip


def test_no_file_runs_a_script_or_fetches_anything(server, agent, cast, visit):
    with Receiver() as receiver:
        path, ids = attach(agent, hostile(receiver.url))
        page = visit(server, cast.reviewer, path, height=2400)
        expect(page.locator("file-preview :is(img, table, .r-code)")).to_have_count(5)
        eventually(lambda: shows_the_blue_page(page.locator("pdf-preview iframe")))
        assert page.errors == []

        # Its whole page is a link, which would replace the desk.
        page.locator("pdf-preview").hover()
        with page.expect_event("dialog") as asking:  # the navigation cannot end until it is answered
            page.locator("pdf-preview iframe").click(position={"x": 200, "y": 200}, no_wait_after=True)
        assert asking.value.type == "beforeunload"
        asking.value.dismiss()

        with page.expect_download() as saving:
            page.get_by_role("link", name="Download page.html").click()
        assert saving.value.path().read_bytes() == hostile(receiver.url)["page.html"]

        # As if an agent's link had led to them.
        views = {name: f"/files/{file_id}/view/" for name, file_id in ids.items()}
        for name in ("page.html", "drawing.png", "sheet.xml"):
            with page.expect_download():
                page.evaluate("path => location = path", views[name])
        page.goto(views["polyglot.html"])
        page.goto(views["acts.pdf"])
        eventually(lambda: shows_the_blue_page(page))

        page.goto(f"{receiver.url}?the-test-itself")
        assert [one.path for one in receiver.requests if "hook" in one.path] == ["/hook?the-test-itself"]


def test_a_click_in_a_pdf_sends_no_form_and_leaving_by_a_link_asks_nothing(server, agent, cast, visit):
    with Receiver() as receiver:
        submit = f"/S /SubmitForm /F << /FS /URL /F ({receiver.url}) >>"
        script = f"/S /JavaScript /JS (this.submitForm('{receiver.url}', false); app.alert('Clicked'))"
        button = "/Subtype /Widget /FT /Btn /Ff 65536 /T (b) /Rect [0 0 600 400]"
        button += f" /A << {submit} /Next << {script} >> >>"
        form = pdf("/AcroForm << /Fields [5 0 R] >>", "/Annots [5 0 R]", f"<< {button} >>")
        page, dialogs = visit(server, cast.reviewer, attach(agent, {"form.pdf": form})[0], height=1200), []
        page.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
        eventually(lambda: shows_the_blue_page(page.locator("pdf-preview iframe")))
        page.locator("pdf-preview").hover()
        with page.expect_event("dialog"):
            page.locator("pdf-preview iframe").click(position={"x": 200, "y": 200})

        with page.expect_download():
            page.get_by_role("link", name="Download form.pdf").click()
        page.goto(f"{receiver.url}?the-test-itself")
        assert dialogs == ["Clicked"]
        assert [one.path for one in receiver.requests if "hook" in one.path] == ["/hook?the-test-itself"]


def test_a_damaged_pdf_does_not_keep_the_keys(server, agent, cast, visit):
    path, ids = attach(agent, {"a.pdf": b"%PDF-1.7 and no more"})
    page, held = visit(server, cast.reviewer), []
    page.route(f"**/{ids['a.pdf']}/view/", lambda route: held.append(route))
    page.goto(path, wait_until="domcontentloaded")
    page.locator("#comment").focus()
    page.evaluate("addEventListener('blur', () => (window.wasTaken = true))")
    eventually(lambda: page.title() and held)[0].continue_()
    eventually(lambda: page.evaluate("window.wasTaken && document.activeElement.id == 'comment'"))
    page.keyboard.type("No")
    expect(page.locator("#comment")).to_have_value("No")


def test_on_a_phone_they_fit_and_a_pdf_is_a_link(server, agent, cast, visit):
    wide = "\n".join(",".join(["a long cell"] * 12) for _ in range(8)).encode()
    files = {"a.pdf": pdf(), "tall.png": image(size=(300, 1400)), "a.csv": wide}
    path, ids = attach(agent, files | {"last.png": image()})
    page = visit(server, cast.reviewer, "/", width=375, height=700, has_touch=True, is_mobile=True)
    page.route(f"**/{ids['last.png']}/view/", lambda route: route.abort(), times=1)
    page.goto(path)
    expect(page.get_by_role("link", name="Open it")).to_have_attribute("href", f"/files/{ids['a.pdf']}/view/")
    for preview in page.locator("file-preview").all():
        preview.scroll_into_view_if_needed()
        expect(preview).not_to_contain_text("Loading")

    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_alt_text("last.png")).to_have_js_property("naturalWidth", 60)
    assert page.locator("iframe").count() == 0
    assert page.eval_on_selector(".reading", "pane => pane.scrollWidth <= pane.clientWidth")
    assert Axe().run(page, context=".ask").response["violations"] == []
