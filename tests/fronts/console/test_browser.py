"""The console's pages in a real browser, beside a real gateway."""

import re
import shutil

import pytest

from tests.support.admission_bundle import (
    config_map,
    constraint,
    review_of,
    template,
    write_objects,
)
from tests.support.browser import chromium, watched_page
from tests.support.console import CONSOLE, console_url
from tests.support.exceptions import exception
from tests.support.gateways import copy_example, demo_api, mint_token, running_gateway, send
from tests.support.server import Server, write_bundle

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=alert(1)><b id=injected>bold</b>"
QUOTING = template(
    "Quoting",
    'violation contains {"msg": input.review.object.data.text} if true # <i id=injected>',
)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched_page(browser) as page:
        yield page
        expect(page.locator("#injected, main img")).to_have_count(0)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return copy_example(tmp_path_factory.mktemp("example"))


@pytest.fixture(scope="module")
def token(example):
    return mint_token(example, "ada", "acme", "viewer")


@pytest.fixture(scope="module")
def server(browser, example, token):
    """Its shadow candidate lets a viewer post orders, and no longer get them."""
    waiver = exception(constraints=[{"kind": "Quoting", "name": "quotes"}], reason=MARKUP)
    objects = write_objects(example / "objects", QUOTING, constraint("Quoting", "quotes"), waiver)
    candidate = shutil.copytree(example / "policy", example / "candidate")
    data = candidate / "data.yaml"
    data.write_text(data.read_text().replace("[GET, HEAD]", "[POST]"))
    shadow = "--shadow", candidate, "--shadow", objects
    with Server(example / "policy", objects, *CONSOLE, *shadow) as server:
        yield server


@pytest.fixture(scope="module")
def ask(server, token, tmp_path_factory):
    """Sends a request through Envoy, and gives its status."""
    folder, bearer = tmp_path_factory.mktemp("envoy"), {"authorization": f"Bearer {token}"}
    with demo_api() as api, running_gateway("envoy", folder, server, api) as port:
        yield lambda method, target, **headers: send(port, method, target, bearer | headers).status


def visit(page, server, place):
    page.goto(f"{console_url(server)}#/{place}")


def test_a_gateways_denial_is_found_and_explained_by_keyboard(page, server, ask, token):
    visit(page, server, "decisions")
    page.get_by_label("Outcome").select_option("denied")
    assert ask("GET", "/tenants/acme/orders/1") == 200
    assert ask("GET", "/tenants/acme/members/1") == 403
    assert ask("GET", "/tenants/globex/orders/1") == 403
    expect(page.locator("tbody")).to_contain_text("GET /tenants/globex/orders/1")  # with no reload
    expect(page.locator("tbody")).not_to_contain_text("/acme/orders/1")

    page.locator("main").focus()
    page.keyboard.type("/globex/orders/1")  # the slash leads to the search
    expect(page.locator("tbody tr")).to_have_count(1)
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)

    expect(page.locator(".line[aria-current]")).to_contain_text("parsed_path[1] == claims.tenant")
    values = ['input.parsed_path[1] is "globex"', 'claims.tenant is "acme"']
    expect(page.locator(".values .fact")).to_have_text(values)
    expect(page.locator(".line[aria-current]")).to_be_in_viewport()
    expect(page.locator("main")).to_contain_text('"Bearer [masked:1]"')
    assert token.rpartition(".")[2] not in page.content()

    page.keyboard.press("Escape")
    expect(page.get_by_label("Search inputs")).to_have_value("globex/orders/1")


def test_an_edited_input_flips_the_result(page, server, ask):
    assert ask("GET", "/tenants/initech/orders") == 403
    visit(page, server, "decisions?text=initech")
    page.get_by_text("GET /tenants/initech/orders").click()
    page.get_by_role("link", name="Edit in Try").click()
    expect(page.locator(".result .badge")).to_have_text("Denied")

    editor = page.get_by_label("Input, as JSON")
    editor.fill(editor.input_value().replace("initech", "acme"))
    editor.press("Control+Enter")
    expect(page.locator(".result .badge")).to_have_text("Allowed")
    expect(page.locator(".result")).to_contain_text('"x-user": "ada"')

    editor.fill('{"cut": ')
    page.get_by_role("button", name="Decide").click()
    expect(page.locator(".result")).to_contain_text("The input is not JSON")


def test_markup_in_a_header_a_violation_and_a_policy_stays_text(page, server, ask):
    assert ask("GET", "/tenants/marked/orders", **{"x-note": MARKUP}) == 403
    visit(page, server, "decisions?text=marked")
    page.get_by_text("GET /tenants/marked/orders").click()
    expect(page.locator(".document").first).to_contain_text(f'"x-note": "{MARKUP}"')
    expect(page.locator("#injected")).to_have_count(0)

    server.http.post("/v1/admit", json=review_of(config_map(name=MARKUP, data={"text": MARKUP})))
    visit(page, server, "decisions?path=admission")
    page.get_by_text(f"CREATE ConfigMap shop/{MARKUP}").click()
    expect(page.locator(".cause")).to_contain_text(f"Quoting quotes denies: {MARKUP}")
    expect(page.locator(".source")).to_contain_text("# <i id=injected>")
    expect(page.locator("#injected")).to_have_count(0)

    page.get_by_role("link", name="Cluster").click()
    expect(page.locator(".constraint")).to_contain_text(re.compile("quotes.*WebhookDeny.*legacy"))
    expect(page.locator(".constraint")).to_contain_text(MARKUP)
    expect(page.locator("main")).to_contain_text("This server does not audit")


def test_shadow_puts_the_newly_allowed_first_with_both_explanations(page, server, ask):
    assert ask("POST", "/tenants/acme/orders/2") == 403
    assert ask("GET", "/tenants/acme/orders/2") == 200
    visit(page, server, "shadow")
    expect(page.locator("main h2")).to_have_text(["Newly allowed", "Newly denied"])
    page.get_by_text("POST /tenants/acme/orders/2").click()
    expect(page.locator(".explanation h2")).to_have_text(["ServingDenied", "CandidateAllowed"])
    expect(page.locator(".cause")).to_contain_text("request.method in data.roles[role][resource]")
    expect(page.locator(".file").last).to_contain_text("candidate/authz.rego")


def test_the_overview_charts_traffic_and_shows_a_broken_reload(page, server, ask, example):
    assert ask("GET", "/tenants/acme/members") == 403
    visit(page, server, "overview")
    expect(page.locator(".chart h2")).to_have_count(3)
    expect(page.locator(".tile", has_text="Denied").locator("dd")).to_have_text(
        re.compile("^[1-9]")
    )
    write_bundle(example / "policy", {"broken.rego": "package broken\n\nallow if <b id=injected>"})
    expect(page.locator(".failure")).to_contain_text("policy/broken.rego:3")
    expect(page.locator(".failure")).to_contain_text("allow if <b id=injected>")
    expect(page.locator(".sources .badge")).to_have_text(["Failing", "Healthy"])
    (example / "policy/broken.rego").unlink()
    expect(page.locator(".sources .badge")).to_have_text(["Healthy", "Healthy"])


def test_a_guarded_console_asks_for_a_token_and_hides_what_does_not_apply(page, tmp_path):
    write_bundle(tmp_path, {"tokens": "sesame\n", "b/p.rego": "package p\nallow if input.ok"})
    with Server(tmp_path / "b", *CONSOLE, "--token-file", tmp_path / "tokens") as server:
        visit(page, server, "decisions")
        for token, shown in (("wrong", "A valid bearer token"), ("sesame", "No decisions yet")):
            page.get_by_label("Bearer token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator("main")).to_contain_text(shown)
        expect(page.locator("nav a")).to_have_text(["Overview", "Decisions", "Try"])

        def background():
            return page.evaluate("() => getComputedStyle(document.body).backgroundColor")

        light = background()
        page.get_by_role("button", name="Dark theme").click()
        assert background() != light
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
