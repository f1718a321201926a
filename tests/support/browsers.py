"""The little that the tests need of a browser. Playwright cannot drive Debian's Firefox, and Marionette can."""

from contextlib import contextmanager


class Chromium:
    def __init__(self, page):
        self.page, self.open, self.back, self.trouble = page, page.goto, page.go_back, []
        page.on("pageerror", lambda error: self.trouble.append(error))
        page.on("dialog", lambda dialog: self.trouble.append(dialog.message) or dialog.dismiss())
        page.on("request", lambda sent: sent.url.startswith(("file:", "data:", "blob:")) or self.trouble.append(sent))

    def js(self, expression):
        return self.page.evaluate(expression)

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def move(self, start, end, pressed):
        self.page.mouse.move(*start)
        if pressed:
            self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        if pressed:
            self.page.mouse.up()

    def press(self, key):
        self.page.keyboard.press(key)


class Firefox:
    trouble = ()  # a dialog would fail the next command

    def __init__(self, client):
        self.client, self.open, self.back = client, client.navigate, client.go_back

    def js(self, expression):
        return self.client.execute_script(f"return {expression}", sandbox=None)

    def resize(self, width, height):
        self.client.set_window_rect(width=width, height=height)

    def move(self, start, end, pressed):
        mouse = self.client.actions.sequence("pointer", "mouse", {"pointerType": "mouse"}).pointer_move(*start)
        (mouse.pointer_down().pointer_move(*end).pointer_up() if pressed else mouse.pointer_move(*end)).perform()

    def press(self, key):
        self.client.actions.sequence("key", "keys").send_keys({"ArrowLeft": "\ue012"}.get(key, key)).perform()


@contextmanager
def chromium(program, _):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield Chromium(playwright.chromium.launch(executable_path=program).new_context(offline=True).new_page())


@contextmanager
def firefox(program, folder):
    from marionette_driver.marionette import Marionette

    client = Marionette(bin=program, port=0, headless=True, workspace=str(folder), gecko_log=str(folder / "log"))
    try:
        client.start_session()
        yield Firefox(client)
    finally:
        client.cleanup()
