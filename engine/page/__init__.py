"""The page. Only this folder knows Gradio."""

from ..protocol.proxies import use_proxy_settings

use_proxy_settings()  # importing Gradio makes an HTTP client, which fails on some ordinary settings
