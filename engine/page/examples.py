"""The page's one-click examples."""

from dataclasses import dataclass
from pathlib import Path

PICTURES = Path(__file__).with_name("pictures")


@dataclass(frozen=True)
class Example:
    title: str
    picture: Path
    task: str
    questions: tuple[str, ...]


EXAMPLES = (
    Example(
        "Phone screen",
        PICTURES / "phone.png",
        "Inspect the phone screen",
        (
            "The WeChat (微信) app icon is visible on this screen",
            "The Alipay (支付宝) app icon is visible on this screen",
            "The Taobao (淘宝) app icon is visible on this screen",
            "The Douyin (抖音) app icon is visible on this screen",
            "The Meituan (美团) app icon is visible on this screen",
            "The Netflix app icon is visible on this screen",
            "A weather app is visible on this screen",
            "An app has unread notifications",
            "The keyboard is open",
            "A phone call is in progress",
            "What time is it? [7:15 | 9:41 | 12:30]",
            "What is on screen? [home screen | chat | web page | other: none of these]",
            "How full is the battery? [nearly empty < about half < nearly full]",
        ),
    ),
    Example(
        "Checkout",
        PICTURES / "checkout.png",
        "Check whether the order went through",
        (
            "The payment succeeded",
            "An error message is shown",
            "What is the total? [$34.00 | $48.50 | $84.50]",
            "What went wrong? [card declined | out of stock | wrong address | nothing]",
        ),
    ),
    Example(
        "Photo",
        PICTURES / "coffee.jpg",
        "Sort the photo",
        (
            "There is a spoon in the photo",
            "There is a person in the photo",
            "What is in the cup? [coffee | orange juice | water | soup]",
            "What is the table made of? [wood | glass | metal]",
            "How sharp is the photo? [very blurry < slightly blurry < sharp]",
        ),
    ),
    Example(
        "Chart",
        PICTURES / "chart.png",
        "Read the chart",
        (
            "Sales rose every month",
            "What kind of chart is it? [bar chart | line chart | pie chart]",
            "Which month sold the most? [January | February | March | April]",
        ),
    ),
)
