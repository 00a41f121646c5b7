"""The playground in a real browser."""

import pytest
import tiny
from importing import service_over
from scripted import believing, weighing
from serving import running, service_for, wait_until

from repotune.app.serving.front_ends import open_service

_TEXT = """lines => lines.map(line => {
  const copy = line.cloneNode(true);
  copy.querySelectorAll(".ghost, .cm-placeholder").forEach(drawn => drawn.remove());
  return copy.textContent;
}).join("\\n")"""
TOKEN = "ghp_" + "aB3dE5fG7hJ9kL1mN3pQ5rS7tU9vW1xY3zA5"


def text_in(page):
    return page.locator(".cm-line").evaluate_all(_TEXT)


def visit(page, client):
    page.goto(str(client.base_url))
    page.wait_for_selector("#model:not(:empty)")


def ghost(page, text):
    page.wait_for_function("text => document.querySelector('.ghost')?.textContent === text", arg=text)


def open_file(page, path):
    page.fill("#path", path)
    page.press("#path", "Enter")
    page.wait_for_selector(f"#path[data-open='{path}']")


def totals(client):
    [row] = client.get("/usage").json()["day"] or [{}]
    return [row.get(name, 0) for name in ("shown", "accepted", "partly_accepted")]


def test_tab_accepts_and_only_that_counts(page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    service = service_for(weighing({"total = '<b>' + count": 1}), threshold=0.5)
    with running(service) as client:
        before = totals(client)
        visit(page, client)
        page.keyboard.insert_text("total")
        ghost(page, " = '<b>' + count")
        page.keyboard.type(" ")
        page.keyboard.press("Control+ArrowRight")
        ghost(page, " '<b>' + count")
        page.keyboard.press("Tab")
        assert (text_in(page), page.locator("b").count()) == ("total = '<b>' + count", 0)
        wait_until(lambda: totals(client)[1] > before[1])
        page.keyboard.press("Control+z")
        page.keyboard.press("Control+y")
        page.wait_for_timeout(500)
        assert text_in(page) == "total = '<b>' + count"
        assert totals(client)[1:] == [before[1] + 1, before[2]]
        assert all(url.startswith(str(client.base_url)) for url in requests)


def test_tab_indents_a_selection_and_a_click_beside_ghost_text_lands_where_it_points(page):
    with running(service_for(weighing({"f(first_argument, x)": 1}), threshold=0.5)) as client:
        visit(page, client)
        page.keyboard.insert_text("f(, x)")
        page.keyboard.press("Control+a")
        page.keyboard.press("Tab")
        assert text_in(page) == "    f(, x)"
        page.keyboard.press("Shift+Tab")
        for key in ("Home", "ArrowRight", "ArrowRight"):
            page.keyboard.press(key)
        ghost(page, "first_argument")
        box = page.locator(".ghost").bounding_box()
        page.mouse.click(box["x"] + box["width"] * (1 + 2 / len("first_argument")), box["y"] + box["height"] / 2)
        page.keyboard.type("!")
        assert text_in(page) == "f(, !x)"


def test_it_says_why_it_is_silent_and_can_be_asked_by_hand(page):
    with running(service_for(weighing({"db.fetch()": 0.5, "db.close()": 0.5}), threshold=0.7)) as client:
        visit(page, client)
        page.keyboard.insert_text("db.")
        page.wait_for_selector("#status:has-text('the threshold is 70%')")
        page.keyboard.press("Control+Space")
        page.wait_for_selector(".ghost")


def test_the_code_and_the_key_outlast_a_visit_to_the_statistics_and_a_restart_of_the_server(page):
    with running(service_for(believing("total = 10")), "made-up-key") as client:
        page.goto(str(client.base_url))
        page.fill("#key", "made-up-key")
        page.press("#key", "Enter")
        page.wait_for_selector("#model:text-is('scripted')")
        page.click(".cm-content")
        page.keyboard.type("tot")
        ghost(page, "al = 10")
        page.click("text=statistics")
        page.wait_for_selector("table")
        page.click("text=Playground")
        ghost(page, "al = 10")
        assert text_in(page) == "tot"
    page.keyboard.press("Backspace")
    page.wait_for_selector("#status:has-text('does not answer')")
    with running(service_for(believing("tower = 1")), "made-up-key", port=client.base_url.port):
        ghost(page, "wer = 1")


def test_it_opens_the_indexed_files_and_keeps_each_draft(page, tmp_path):
    files = {"a.py": "x = 1\n", "b.py": f"token = '{TOKEN}'\n", ".env": "A=1\n", ".gitignore": "hidden.py\n"}
    tiny.commit(tmp_path, files)
    tiny.write_files(tmp_path, {"hidden.py": "y = 2\n"})
    with running(service_over(tmp_path, "x = 1")) as client:
        assert client.get("/files", params={"matching": "PY"}).json() == {"paths": ["a.py", "b.py"]}
        for path in (".env", "hidden.py", "../" + tmp_path.name + "/a.py", str(tmp_path / "a.py")):
            assert client.get("/file", params={"path": path}).status_code == 404
        visit(page, client)
        open_file(page, "a.py")
        page.keyboard.type("y")
        open_file(page, "b.py")
        assert text_in(page).startswith("token = ") and TOKEN not in text_in(page)
        page.reload()
        page.wait_for_selector(".cm-line:has-text('token')")
        open_file(page, "a.py")
        assert text_in(page) == "yx = 1\n"
        page.click("#revert")
        page.wait_for_selector("#revert", state="hidden")
        assert text_in(page) == "x = 1\n" == (tmp_path / "a.py").read_text()


def test_the_files_need_the_key(tmp_path):
    tiny.commit(tmp_path, {"a.py": "x = 1\n"})
    with running(service_over(tmp_path, "x = 1"), "made-up-key") as client:
        assert [client.get(route).status_code for route in ("/files", "/file?path=a.py")] == [401, 401]


@pytest.mark.parametrize("width", [1280, 360])
def test_it_names_the_model_and_shows_its_snippets_in_any_window(page, base, quick, tmp_path, width):
    page.set_viewport_size({"width": width, "height": 700})
    tiny.commit(tmp_path, {"dock.py": "def ship(crate):\n    return crate.weight  # <b>\n", "other.py": "import os\n"})
    service = open_service(str(base), [tmp_path], quick())
    service.watcher.ready.wait()
    with running(service) as client:
        visit(page, client)
        page.keyboard.insert_text("heavy = ship(crate)\n" * 7 + "light = ")
        assert page.locator("#snippets h3").first.inner_text() == "dock.py"
        assert "crate.weight  # <b>" in page.locator("#snippets pre").first.text_content()
        assert page.inner_text("#model") == base.name
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.locator(".cm-editor").bounding_box()["height"] > 250
