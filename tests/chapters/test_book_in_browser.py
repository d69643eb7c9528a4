"""The whole book, built from the stored tables and read with no kernel and no network.

The build executes every notebook, with its assertions.
"""

from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup

import mmcd
from mmcd import book
from mmcd._core.paths import get_resource_directory

SOURCES = [
    *get_resource_directory("notebooks").glob("*.ipynb"),
    *get_resource_directory("jupyter_book").glob("*.md"),
]
EXPERIMENTS = "integration", "partial", "modalities", "harder", "absent_samples", "embeddings"
CLIPPED_EQUATIONS = """[...document.querySelectorAll('article mjx-container > svg')]
    .filter(equation => equation.getBoundingClientRect().right > innerWidth - 10).length"""
# Scrolls each table to its end, and lists those that lose their header, first or last column.
UNPINNED_TABLES = """[...document.querySelectorAll('article table:is(.table, .dataframe)')]
    .filter(table => table.tHead && table.checkVisibility() && !table.closest('.mmcd-section'))
    .filter(table => {
        table.parentElement.scrollTo(1e6, 1e6);
        const bounds = element => element.getBoundingClientRect();
        const box = bounds(table.parentElement), cells = table.rows[table.rows.length - 1].cells;
        return bounds(table.tHead).top < box.top - 1 || box.height > innerHeight
            || bounds(cells[0]).left < box.left - 1 || bounds(table).right > innerWidth;
    }).map(table => table.textContent.slice(0, 80))"""


@pytest.fixture(scope="module")
def book_directory(tmp_path_factory):
    return book.build(tmp_path_factory.mktemp("book")).parent


@pytest.fixture(scope="module")
def phone(browser):
    return browser.new_context(offline=True, viewport={"width": 360, "height": 800})


def change_control(control):
    if control.get_attribute("type") == "range":
        control.press("Home" if int(control.input_value()) else "End")
    else:
        control.select_option(index=0 if int(control.input_value()) else 1)


def find_broken_links(directory):
    documents = {
        path: BeautifulSoup(path.read_bytes(), "html.parser") for path in directory.glob("*.html")
    }
    anchors = {
        path: {"", *(element["id"] for element in document.find_all(id=True))}
        for path, document in documents.items()
    }
    for path, document in documents.items():
        for element in document.find_all(["a", "link", "img", "script"]):
            url = urlsplit(element.get("href") or element.get("src") or "")
            target = directory / unquote(url.path) if url.path else path
            has_anchor = unquote(url.fragment) in anchors.get(target, {""})
            if not url.scheme and not (target.is_file() and has_anchor):
                yield f"{path.name}: {url.geturl()}"


def test_every_internal_link_and_anchor_resolves(book_directory):
    assert len(list(book_directory.glob("*.html"))) >= len(SOURCES)
    assert not list(find_broken_links(book_directory))


def test_a_broken_link_or_anchor_is_detected(tmp_path):
    links = "".join(f'<a href="{url}"></a>' for url in ["a.html#top", "a.html#end", "b.ipynb"])
    (tmp_path / "a.html").write_text(f'<p id="top">{links}</p>')
    assert list(find_broken_links(tmp_path)) == ["a.html: a.html#end", "a.html: b.ipynb"]


@pytest.mark.parametrize("width", [360, 900])
@pytest.mark.parametrize("menu", ["primary", "secondary"])
def test_a_menu_opens_on_a_narrow_screen(book_directory, browser, menu, width):
    with browser.new_page(viewport={"width": width, "height": 800}) as page:
        page.goto(start_url := (book_directory / "installing.html").as_uri())
        page.locator(f".{menu}-toggle").click()
        page.locator("dialog[open] nav a.reference").first.click()
        page.wait_for_url(lambda url: url != start_url)


def test_a_wide_screen_has_one_search_box_and_no_empty_header(book_directory, browser):
    with browser.new_page(viewport={"width": 1400, "height": 800}) as page:
        page.goto((book_directory / "installing.html").as_uri())
        assert page.locator(".search-button-field:visible").count() == 1
        assert page.locator(".bd-container").bounding_box()["y"] < 5


@pytest.mark.parametrize("name", sorted(path.stem for path in SOURCES))
def test_a_page_works_offline_on_a_phone(book_directory, phone, name):
    with phone.new_page() as page:
        page.set_default_timeout(120_000)
        failed_urls, errors = [], []
        page.on("requestfailed", lambda request: failed_urls.append(request.url))
        page.on("pageerror", lambda error: errors.append(error.message))
        page.goto((book_directory / f"{name}.html").as_uri())
        page.evaluate("window.MathJax?.startup?.promise")
        assert page.locator(".math mjx-container").count() == page.locator(".math").count()
        assert not page.locator("[data-mjx-error]").count()
        assert not failed_urls
        assert not page.evaluate(CLIPPED_EQUATIONS)
        assert not page.evaluate(UNPINNED_TABLES)
        # Jupyter Book declares its Thebe settings twice, which has no effect.
        assert not [error for error in errors if "THEBE_JS_URL" not in error]
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth && image.alt)")
        text = page.locator("article.bd-article").inner_text()
        assert "not in this run" not in text and "does not compare" not in text
        forms = page.locator(".mmcd-frames").all()
        assert forms or name not in EXPERIMENTS
        for form in forms:
            image = form.locator("img:visible")
            for control in form.locator("select, input").all():
                assert control.get_attribute("max") != "1", "a slider with only two values"
                previous_source = image.get_attribute("src")
                change_control(control)
                assert image.get_attribute("src") != previous_source
                label = control.evaluate("c => c.selectedOptions?.[0].text ?? c.nextSibling.value")
                assert f": {label}" in image.get_attribute("alt")


def test_the_book_has_each_of_the_papers_figures_and_tables(book_directory):
    text = "".join(page.read_text(encoding="utf-8") for page in book_directory.glob("*.html"))
    for name in "Table 1", "Table 2", *(f"Figure {number}" for number in range(1, 9)):
        assert f"<b>{name}. </b>" in text
    assert str(get_resource_directory("notebooks").parent) not in text


def test_the_reference_covers_the_public_names(book_directory):
    page = (book_directory / "api.html").read_text(encoding="utf-8")
    names = [name for name in mmcd.__all__ if callable(getattr(mmcd, name))]
    names += [f"integrate.{method.__name__}" for method in mmcd.integrate.METHODS.values()]
    assert not [name for name in names if f'id="mmcd.{name}"' not in page]
    assert "labels_" in page and "result_<" in page
    # Napoleon reads the text before a colon in a property's first line as its type.
    assert "Alias for field" not in page and ">Type<" not in page
