"""Every use of a private part of Gradio. Nothing public does these."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urljoin

import gradio as gr
from gradio.context import LocalContext
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Gradio works out its own address from the headers, which a proxy may have changed. Only the browser knows it.
OWN_ADDRESS = 'gradio_config.root = new URL(".", location).href.slice(0, -1);'
# Opened by a Space's own address, as a link is, Gradio would add a header that calls the Hub and Google's fonts.
NO_SPACE_HEADER = "gradio_config.space_id = null;"
# Gradio's code for curl works only in zsh. Other shells forget a variable that is read at the end of a pipe.
READ_IN_A_PIPE = re.compile(r"\| (read EVENT_ID; curl -N \S*?\$EVENT_ID)")
OWN_PREVIEW = re.compile(r'<meta\s+(property="og|name="twitter):[^>]*>')  # which advertises Gradio


def spend_quota_of(call: Any) -> None:
    """On ZeroGPU a route of our own then does as an event does: it uses its caller's GPU time, and its worker
    lets go of the server's connections."""
    LocalContext.request.set(gr.Request(call))
    LocalContext.blocks.set(call.scope["app"].get_blocks())


def serving_port() -> int | None:
    """Of the server whose call is being handled."""
    page = LocalContext.blocks.get(None)
    return page and page.server.config.port


def with_additions(gradio: ASGIApp, head: str, tail: str) -> ASGIApp:
    """Gradio's page with our HTML at the end of its head and of its body, and with relative addresses."""

    async def page(scope: Scope, receive: Receive, send: Send) -> None:
        status, html = await _text_of(gradio, scope, receive)
        html = re.sub(r'const root = "[^"]*";', "const root = gradio_config.root;", html)
        html = re.sub(r'\b(href|src)="/(?!/)', r'\1="./', OWN_PREVIEW.sub("", html))
        start, end, rest = html.rpartition("</body>")
        configured = start.index("</script>", start.index("window.gradio_config ="))
        after = start[configured:].replace("</head>", f"{head}</head>", 1)
        html = f"{start[:configured]};{OWN_ADDRESS}{NO_SPACE_HEADER}{after}{tail}{end}{rest}"
        await HTMLResponse(html, status, {"Cache-Control": "no-store"})(scope, receive, send)

    return page


def serve_own_script(page: gr.Blocks) -> None:
    """A shared page would load Gradio's script from a cloud bucket, and be blank where that is blocked."""
    page.share = False


def describe_arguments(page: gr.Blocks, endpoint: str, descriptions: Mapping[str, Mapping[str, Any]]) -> None:
    """Change what "Use via API" and Gradio's clients are told of an endpoint's arguments, by their names."""
    usual = page.get_api_info

    def described(*arguments: Any, **named: Any) -> Any:
        info = usual(*arguments, **named)
        for parameter in info["named_endpoints"].get(endpoint, {}).get("parameters", ()):
            parameter.update(descriptions.get(parameter["parameter_name"], {}))
        return info

    page.get_api_info = described


def for_this_address(gradio: ASGIApp) -> ASGIApp:
    """Gradio's API information, with the address of the page that asks in its code.

    Gradio would keep the address of whoever came first, and take it from headers that a proxy may have changed."""

    async def info(scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"].api_info = None
        vars(scope["app"]).get("page_api_info", {}).clear()
        headers = dict(scope["headers"])
        if page := headers.get(b"referer"):
            headers.pop(b"x-forwarded-host", None)
            headers[b"x-gradio-server"] = urljoin(page.decode("latin-1"), ".").encode("latin-1")
        status, text = await _text_of(gradio, {**scope, "headers": list(headers.items())}, receive)
        text = READ_IN_A_PIPE.sub(r"| { \1; }", text)
        await Response(text, status, media_type="application/json")(scope, receive, send)

    return info


async def _text_of(gradio: ASGIApp, scope: Scope, receive: Receive) -> tuple[int, str]:
    """Return the status and the uncompressed body of Gradio's reply to a GET."""
    sent: list[Message] = []

    async def collect(message: Message) -> None:
        sent.append(message)

    headers = [(name, value) for name, value in scope["headers"] if name != b"accept-encoding"]
    await gradio({**scope, "headers": headers, "method": "GET"}, receive, collect)
    return sent[0]["status"], b"".join(message.get("body", b"") for message in sent).decode()
