"""A browser without the browser: it keeps a cookie, and posts a page's form as a browser would."""

from html.parser import HTMLParser

import httpx


class _Forms(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.forms, self.textarea, self.select = [], None, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name, kind = given.get("name"), given.get("type")
        if tag == "form":
            self.fields = {}
            self.forms.append((given, self.fields))
        elif tag == "input" and kind != "file" and (kind not in ("checkbox", "radio") or "checked" in given):
            self.fields[name] = given.get("value", "on" if kind == "checkbox" else "")
        elif tag == "textarea":
            self.textarea, self.fields[name] = name, ""
        elif tag == "select":
            self.select = name
        elif tag == "option" and self.select and ("selected" in given or self.select not in self.fields):
            self.fields[self.select] = given.get("value")

    def handle_data(self, data):
        if self.textarea:
            self.fields[self.textarea] = data.removeprefix("\n")
        elif self.select and self.fields.get(self.select, "") is None:
            self.fields[self.select] = data

    def handle_endtag(self, tag):
        if tag in ("textarea", "select"):
            self.textarea = self.select = None


def form_of(response):
    """The action and fields of the page's last form that posts."""
    given, fields = [form for form in _Forms(response.text).forms if form[0].get("method") == "post"][-1]
    return given["action"], fields


class Visitor(httpx.Client):
    def __init__(self, server, token):
        super().__init__(base_url=server.url, follow_redirects=True, timeout=60)
        if token:
            assert self.post("/login", data={"token": token}).status_code == 200

    def submit(self, response, changes=None, upload=("", b""), **more):
        action, fields = form_of(response)
        data = {name: text.replace("\n", "\r\n") for name, text in (fields | (changes or {}) | more).items()}
        return self.post(response.url.join(action), data=data, files={"upload": upload})

    def save(self, response, changes=None, **more):
        """Previews, then saves."""
        return self.submit(self.submit(response, changes, action="preview", **more), action="save")
