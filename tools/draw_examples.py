"""Draw the page's example pictures. Needs Chromium and the Noto Sans CJK and Noto Color Emoji fonts."""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

OUT = Path(__file__).parent.parent / "engine" / "page" / "pictures"
BASE = "*{box-sizing:border-box;margin:0}body{font-family:'Noto Sans CJK SC',sans-serif;height:100vh;color:#1c2330}"

# Name, symbol, colour, unread count. The symbols are our own, not the apps' logos.
APPS = [
    ("微信", "💬", "#1fb95a", 3), ("支付宝", "支", "#1677ff", 0), ("淘宝", "淘", "#ff5a1f", 0),
    ("抖音", "♪", "#15151a", 0), ("Maps", "🗺️", "#e9f4e4", 0), ("Mail", "✉️", "#3d9bff", 12),
    ("Calendar", "📅", "#ffffff", 0), ("Weather", "⛅", "#4db1f5", 0), ("Clock", "⏰", "#2b2f3a", 0),
    ("Notes", "📝", "#ffe58a", 0), ("Settings", "⚙️", "#d9dce2", 0),
]  # fmt: skip
DOCK = [("Phone", "📞", "#4cd964", 0), ("Browser", "🌐", "#ffffff", 0), ("Camera", "📷", "#d9dce2", 0)]


def icons(apps: list[tuple[str, str, str, int]]) -> str:
    return "".join(
        f"<div><i style='background:{colour}'>{symbol}{f'<b>{unread}</b>' if unread else ''}</i>{name}</div>"
        for name, symbol, colour, unread in apps
    )


PHONE = f"""<style>
body{{background:#27478f;color:#fff;padding:20px 22px;display:flex;flex-direction:column;font-size:20px}}
header{{display:flex;justify-content:space-between;font-size:22px;font-weight:700;padding:0 10px}}
h1{{font-size:104px;font-weight:300;text-align:center;margin-top:30px;line-height:1.1}} p{{text-align:center}}
section{{display:grid;grid-template-columns:repeat(4,1fr);gap:28px 0;text-align:center;margin-top:52px}}
footer{{margin-top:auto;display:flex;justify-content:space-around;text-align:center;background:#ffffff26;
border-radius:36px;padding:20px 0 12px}}
i{{display:block;position:relative;width:88px;height:88px;margin:0 auto 6px;border-radius:21px;font:700 48px/86px
'Noto Color Emoji','Noto Sans CJK SC'}}
b{{position:absolute;top:-10px;right:-10px;min-width:32px;padding:0 6px;border-radius:16px;background:#f33;
font:700 19px/32px 'Noto Sans CJK SC'}}
</style><header><span>5G</span><span>86% 🔋</span></header><h1>9:41</h1><p>Tuesday, 12 May</p>
<section>{icons(APPS)}</section><footer>{icons(DOCK)}</footer>"""

CHECKOUT = """<style>
body{background:#f3f5f8;font-size:22px} nav{background:#1c2330;color:#fff;padding:18px 48px;font-weight:700}
main{display:grid;grid-template-columns:3fr 2fr;gap:24px;padding:32px 48px}
section{background:#fff;border-radius:14px;padding:28px} h2{margin-bottom:16px}
.error{background:#fde7e7;color:#b3141b;border:2px solid #e5484d;border-radius:10px;padding:14px 18px;font-weight:700}
label{display:block;margin-top:16px;font-size:18px;color:#566}
p{display:flex;justify-content:space-between;margin:12px 0}
.field{border:2px solid #ccd3dd;border-radius:8px;padding:8px 14px}
button{margin-top:22px;width:100%;padding:14px;border:0;border-radius:10px;background:#2456d6;color:#fff;font:inherit}
</style><nav>Corner Shop · Checkout</nav><main><section><h2>Payment</h2>
<div class=error>Payment failed: your card was declined.</div>
<label>Card number</label><div class=field>•••• •••• •••• 0002</div>
<label>Expires</label><div class=field>04 / 29</div><button>Try again</button></section>
<section><h2>Your order</h2><p><span>Teapot</span>$34.00</p><p><span>Green tea</span>$9.50</p>
<p><span>Delivery</span>$5.00</p><hr><p><b>Total</b><b>$48.50</b></p></section></main>"""

SALES = {"January": 20, "February": 35, "March": 50, "April": 90}
CHART = """<style>
body{padding:28px 48px;font-size:22px;text-align:center}
main{display:flex;gap:40px;align-items:end;height:400px;padding:0 24px} main>div{flex:1}
i{display:block;background:#2f7de1;border-radius:6px 6px 0 0}
</style><h2>Bicycles sold each month</h2><main>{}</main>""".replace(
    "{}", "".join(f"<div><b>{n}</b><i style='height:{n * 3.3}px'></i>{month}</div>" for month, n in SALES.items())
)


def main() -> None:
    pictures = {"phone": (PHONE, 512, 1024), "checkout": (CHECKOUT, 1024, 640), "chart": (CHART, 768, 512)}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, (html, width, height) in pictures.items():
            page = browser.new_page(viewport={"width": width, "height": height})
            page.set_content(f"<!doctype html><style>{BASE}</style>{html}")
            page.screenshot(path=OUT / f"{name}.png")


if __name__ == "__main__":
    main()
