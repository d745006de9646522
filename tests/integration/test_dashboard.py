"""The dashboard as files, and in a real browser."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect, sync_playwright

from ortmatrix.records import CellRecord, ComparisonRecord, PlanRecord, Row
from ortmatrix.report.dashboard import write_dashboard
from support import ROOT, needs
from synthetic_runs import Night, write_records

INFERENCE, TRAINING = "inference-cpu@1.21.0", "training-cpu@1.21.0"
HOSTILE = '<img src="x" onerror="document.title=1">$\\frac$ fill: #1c2330 日本語\x07' + "long" * 30
NIGHT = Night(0, cells=(INFERENCE, TRAINING), workloads=("mlp",), modes=("inference",))


def write_troubled_night(results, night):
    """With a cell that failed, another that has no binary, and a fine-tuning row."""
    lines = list(night.lines())
    cell = {"flavor": "training-apis", "provider": "cpu", "version": "1.21.0"}
    tuned = Row(cell=TRAINING, workload="mlp", mode="finetune", provider="cpu", driver="c")
    crashed = tuned.model_copy(update={"status": "failed", "reason": HOSTILE, "log": "../../private.txt"})
    next(line for line in lines if isinstance(line, PlanRecord)).rows.append(tuned)
    lines[-1:-1] = [
        CellRecord(id="training-apis-cpu@1.21.0", **cell, status="failed", reason="no compiler", log="logs/build.log"),
        CellRecord(id="training-apis-rocm@1.21.0", **cell | {"provider": "rocm"}, status="skipped", reason="`make`"),
        ComparisonRecord(attempt="tuning", identity="tuning", seconds=1, rows=[crashed]),
    ]
    folder = write_records(results / night.id, lines)
    (folder / "logs").mkdir()
    (folder / "logs" / "build.log").write_text("cc: not found")
    (results.parent / "private.txt").write_text("not for the site")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Published from a results folder that is then gone."""
    results = tmp_path_factory.mktemp("dashboard") / "results"
    for number in range(15):
        replace(NIGHT, number=number, slower={TRAINING: 1.2} if number >= 10 else {}).write(results)
    header = {"batch": "night", "shard": "first", "shards": ["first", "second"]}
    write_troubled_night(results, replace(NIGHT, number=15, slower={TRAINING: 1.2}, header=header))
    replace(NIGHT, number=14, reference=HOSTILE, header=header | {"id": "odd", "shard": HOSTILE}).write(results)
    index = write_dashboard(results, results.parent / "site")
    shutil.rmtree(results)
    return index.parent


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    needs(chromium, "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, site):
    """Whatever a test does, the page may load only files, and its script may not fail."""
    page, trouble = browser.new_page(), []
    page.on("request", lambda request: request.url.startswith(site.as_uri()) or trouble.append(request.url))
    page.on("requestfailed", lambda request: trouble.append(request.url))
    page.on("pageerror", lambda error: trouble.append(error))
    page.goto((site / "index.html").as_uri())
    yield page
    page.close()
    assert trouble == []


def test_the_first_screen_has_the_answer_and_the_matrix(page):
    expect(page.locator("h1")).to_contain_text(re.compile(rf"{TRAINING} is \d+% slower than {INFERENCE} on mlp"))
    expect(page.locator(".banner")).to_contain_text("Synthetic")
    expect(page.locator(f'.grid a[title="{TRAINING}"]')).to_contain_text(
        re.compile(r"18.0 MB \+20.0%.*8 of 10 features.*partly failed.*0\.8\d× inference: slower", re.S)
    )
    expect(page.locator(".grid")).to_contain_text("no binary")
    expect(page.locator("#changes")).to_contain_text(f"Since 2020-01-11, {TRAINING} is slower")
    expect(page.locator("#findings")).to_contain_text("Shard second is missing")
    expect(page.locator("#not-measured code")).to_have_text("make")
    expect(page.locator(".question")).to_have_count(7)
    expect(page.locator(".features tr", has_text="finetune")).to_contain_text("failed")


def test_the_reference_runs_matrix_is_on_the_first_of_three_screens(browser, tmp_path):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto(write_dashboard(ROOT / "results" / "reference", tmp_path).as_uri())
    expect(page.locator(".grid")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollHeight") <= 3 * 800
    expect(page.locator("#speed svg")).to_be_hidden()
    page.locator("#speed > summary").press("Enter")
    expect(page.locator("#speed svg")).to_be_visible()
    page.close()


def test_a_regression_leads_to_its_chart(page):
    page.get_by_role("link", name="Regressions").click()
    expect(page.locator("#regressions tbody tr")).to_have_count(1)
    expect(page.locator("#regressions tbody tr")).to_contain_text("run synthetic-0010")
    page.get_by_role("link", name=TRAINING).click()
    expect(page.locator("section:target svg")).to_be_in_viewport()
    expect(page.locator("section:target svg")).to_contain_text("SYNTHETIC")
    expect(page.locator("h1")).to_have_text("History of mlp inference")
    scales = [re.findall(r"\d\.\d\d×", each) for each in page.locator("section svg").all_text_contents()]
    assert scales[0] and scales[0] == scales[1]


def test_filters_live_in_the_address(page):
    page.locator("#speed > summary").click()
    rows = page.locator(".rows details:visible")
    everything = rows.count()
    page.get_by_label("Verdict").select_option("slower")
    page.get_by_role("searchbox").fill("TRAINING-cpu@")
    expect(page).to_have_url(re.compile(r"\?verdict=slower&cell=TRAINING-cpu%40$"))
    page.reload()
    expect(rows).to_have_count(1)
    expect(page.locator(".features thead th:visible")).to_have_text(["feature", TRAINING])
    page.get_by_role("button", name="Clear").click()
    expect(rows).to_have_count(everything)
    expect(page).to_have_url(re.compile(r"index\.html$"))


def test_a_filter_that_matches_nothing_shows_nothing(page):
    page.goto(f"{page.url}?workload=absent&cell=absent")
    page.evaluate("document.querySelectorAll('details.fold').forEach(each => each.open = true)")
    expect(page.locator(".rows details:visible, #not-measured tbody tr:visible")).to_have_count(0)
    assert "workload=absent" in page.url


def test_the_keyboard_reaches_a_failed_cells_log(page):
    def tab_to(text):
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent").strip() == text:
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reached '{text}'")

    tab_to("failed")
    expect(page.locator("details:target")).to_have_attribute("open", "")
    tab_to("logs/build.log")
    expect(page.locator("body")).to_have_text("cc: not found")


def test_the_theme_follows_the_system_and_the_button(page):
    def brightness(selector, name):
        colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{name}")
        return int(re.findall(r"\d+", colour)[0])

    assert brightness("body", "backgroundColor") > 200 > brightness("svg text", "fill")
    page.emulate_media(color_scheme="dark")
    assert brightness("body", "backgroundColor") < 50 < brightness("svg text", "fill")
    page.get_by_role("button", name="light and dark").click()
    page.get_by_role("link", name="History").click()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")
    assert brightness("body", "backgroundColor") > 200


def test_every_page_fits_a_phone_keeps_text_as_text_and_has_no_dead_link(page, site):
    page.set_viewport_size({"width": 360, "height": 740})
    for path in site.rglob("*.html"):
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        assert page.locator("img").count() == 0 and "<span" not in page.locator("body").text_content()
        for link in page.evaluate("[...document.links].map(link => link.getAttribute('href'))"):
            name, _, anchor = link.partition("#")
            target = path.parent / name if name else path
            assert target.is_file() and (not anchor or f'id="{anchor}"' in target.read_text()), link


def test_each_chart_is_there_as_svg_and_png(site):
    drawings = list(site.rglob("*.svg"))
    assert {path.name.split("-")[0] for path in drawings} == {"size.svg", "speed", "history"}
    for path in drawings:
        assert ElementTree.parse(path).getroot().tag.endswith("svg")
        assert path.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


def test_only_logs_inside_their_run_are_published(site):
    assert [path.read_text() for path in site.rglob("*.txt")] == ["cc: not found"]


def test_stale_pages_go_and_nothing_else_does(tmp_path):
    first = NIGHT.write(tmp_path)
    write_dashboard(tmp_path, tmp_path)
    before = set(tmp_path.glob("dashboard/history-*.html"))
    (tmp_path / "dashboard" / "history-mine.html").write_text("mine")
    shutil.rmtree(first)
    second = replace(NIGHT, number=1, workloads=("cnn",)).write(tmp_path)
    write_dashboard(tmp_path, tmp_path)
    assert len([path for path in before if not path.exists()]) == 1
    assert (tmp_path / "dashboard" / "history-mine.html").exists() and (second / "run.jsonl").exists()


def test_two_commands_may_write_it_at_once(cli):
    NIGHT.write(cli.folder / "results")
    with ThreadPoolExecutor() as pool:
        assert all("results/index.html" in each.out for each in pool.map(cli, ["report"] * 2))
    assert (cli.folder / "results" / "index.html").read_text().endswith("</html>")


@pytest.mark.parametrize("lines", [1, 4, 7])
def test_a_run_that_stopped_early_still_gets_a_page(tmp_path, lines):
    folder = write_records(tmp_path / "run", list(NIGHT.lines())[:lines])
    assert "is unfinished" in write_dashboard(folder, tmp_path / "site").read_text()


def test_a_line_in_seconds_is_drawn_with_its_break(tmp_path):
    for number, runner in enumerate(["old", "old", "new"]):
        replace(NIGHT, number=number, cells=(INFERENCE,), reference=None, runner=runner).write(tmp_path)
    write_dashboard(tmp_path, tmp_path)
    (drawing,) = [text for path in tmp_path.rglob("history-*.svg") if "time a step" in (text := path.read_text())]
    assert "new hardware" in drawing and " ms<" in drawing
