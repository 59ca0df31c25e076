"""What a person does in a real browser."""

from tests.support.servers import ADMIN_TOKEN

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 375, "height": 800}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    page.wait_for_load_state()


def press_twice(page, name):
    """A double click at its worst: the server gets the form twice, and the browser shows the second answer.

    With real clicks, timing would decide whether the first post leaves the browser.
    """

    def send_twice(route):
        if route.request.method == "POST":
            route.fetch(max_redirects=0)
        route.continue_()

    page.route("**", send_twice)
    press(page, name)
    page.unroute("**", send_twice)


def confirm(page, name, press=press):
    """Both clicks of an action that asks first."""
    page.locator("summary", has_text=name).click()
    press(page, f"Yes, {name.lower()}")


def sign_in(page, token=ADMIN_TOKEN):
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")


def out_of_view(page):
    """The start of each table cell or button that can be seen only by scrolling sideways."""
    return page.evaluate(
        """() => [...document.querySelectorAll("main :is(th, td, button, .button)")]
            .filter(part => {
                const frame = part.closest(".scroll") ?? document.documentElement;
                const edge = frame.getBoundingClientRect().right;
                return part.checkVisibility() && part.getBoundingClientRect().right > edge + 1;
            })
            .map(part => part.textContent.trim().slice(0, 40))"""
    )
