"""The report of the committed results in headless Chromium, from file:// and offline."""

import io
import shutil

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

PHONE_WIDTH = 390  # CSS pixels
A4_WIDTH = 700  # CSS pixels between the margins


@pytest.fixture(scope="module")
def browser():
    executable_path = shutil.which("chromium") or shutil.which("google-chrome")
    if not executable_path:
        pytest.skip("neither chromium nor google-chrome is on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path, args=["--disable-quic"])


@pytest.fixture
def open_page(browser, open_report):
    """A function that opens a page. A failed request, or one for the network, fails the test."""
    context = browser.new_context(offline=True, viewport={"width": PHONE_WIDTH, "height": 800})
    requested_urls = []
    failed_urls = []
    context.on("request", lambda request: requested_urls.append(request.url))
    context.on("requestfailed", lambda request: failed_urls.append(request.url))

    def open_study_page(name):
        page = context.new_page()
        page.goto((open_report / name / "index.html").as_uri())
        return page

    yield open_study_page
    context.close()
    assert [url for url in requested_urls if not url.startswith(("file:", "data:"))] == []
    assert [url for url in failed_urls if not url.startswith("data:")] == []


@pytest.mark.parametrize("name", [".", "lpc", "defects", "cough", "retrieval", "wavegan"])
def test_page_fits_a_phone_and_a_sheet_of_paper(open_page, name):
    page = open_page(name)
    images = page.evaluate("[...document.images].map(image => [image.naturalWidth, image.alt])")
    assert len(images) >= 5
    assert all(width and alt_text for width, alt_text in images)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_WIDTH
    darkest_level, _ = Image.open(io.BytesIO(page.screenshot())).convert("L").getextrema()
    assert darkest_level < 64

    count_sticky_columns = """Math.max(0, ...[...document.querySelectorAll("tr")].map(row =>
        [...row.cells].filter(cell => getComputedStyle(cell).position == "sticky").length))"""
    assert page.evaluate(count_sticky_columns) <= 1

    page.locator("figure img").first.click()
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_WIDTH, "height": 1000})
    find_clipped_text = """[...document.querySelectorAll("html, pre, .output, .zoom, math")]
        .filter(element => element.scrollWidth > element.clientWidth + 1)
        .map(element => element.textContent.slice(0, 80))"""
    assert page.evaluate(find_clipped_text) == []


def test_front_page_leads_to_a_claim_its_code_and_its_audio(open_page, claim_count):
    page = open_page(".")
    assert page.locator("tbody tr").count() == claim_count
    page.get_by_role("link", name="W4").click()
    page.wait_for_url("**/wavegan/index.html#W4")
    assert 0 <= round(page.locator("#W4 + .code").bounding_box()["y"]) < 100
    assert '"W4"' in page.locator("#W4 + .code").inner_text()

    code_blocks = page.locator(".code pre")
    page.locator(".code summary").first.click()
    assert not code_blocks.first.is_visible()
    assert code_blocks.last.is_visible()
    page.get_by_label("Hide the code").check()
    assert not code_blocks.last.is_visible()
    assert page.locator(".code", has_text='data = "librispeech"').is_visible()

    page.locator("nav").get_by_role("link", name="The claims").click()
    assert 0 <= round(page.get_by_role("heading", name="The claims").bounding_box()["y"]) < 800
    assert page.locator("math").first.bounding_box()["height"] > 10
    assert "$$" not in page.locator("main").inner_text()
    page.wait_for_function("document.querySelector('audio').duration > 1")


def test_figure_enlarges_and_page_follows_dark_mode(open_page):
    page = open_page("lpc")
    figure = page.locator("figure img").first
    assert figure.bounding_box()["width"] <= PHONE_WIDTH
    figure.click()
    assert figure.bounding_box()["width"] >= 900
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_WIDTH

    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(22, 24, 27)"
