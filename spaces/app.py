"""The Space's entry point. `jevlens deploy` puts the package and `defaults.json` beside it."""

import json
import os
from pathlib import Path

from jevlens.cli import main

if __name__ == "__main__":
    defaults = json.loads(Path(__file__).with_name("defaults.json").read_text(encoding="utf-8"))
    examples = Path(__file__).with_name("jevlens") / "own_examples"
    if examples.is_dir():
        defaults["JEVLENS_EXAMPLES"] = str(examples)
    if "SPACE_ID" in os.environ:
        # Visitors come through a proxy on the private network, which says who they are.
        defaults |= {"JEVLENS_HOST": "0.0.0.0", "FORWARDED_ALLOW_IPS": "10.0.0.0/8,172.16.0.0/12,192.168.0.0/16"}
    elif "GRADIO_SERVER_NAME" in os.environ:
        defaults["JEVLENS_HOST"] = os.environ["GRADIO_SERVER_NAME"]
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
    main()
