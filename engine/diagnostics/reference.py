"""Plain transformers on each whole prompt: what `verify` compares with, and what `bench` races against."""

from pathlib import Path
from typing import Any

import torch
import transformers

from ..backends.generic import pretrained
from ..learning.calibration import Calibration
from ..prompt.plan import Prompt
from ..protocol import Answer

CPU = torch.device("cpu")


class Reference:
    def __init__(
        self,
        folder: Path,
        dtype: torch.dtype,
        adapter: Path | None = None,
        device: torch.device = CPU,
        **placement: Any,
    ) -> None:
        """`placement` is transformers' own: a `device_map` and what goes with it."""
        self._device = device
        self._processor = transformers.AutoProcessor.from_pretrained(folder)
        self._model = pretrained(folder, device, dtype=dtype, **placement)
        if adapter:
            import peft  # it keeps the adapter apart from the weights, where we merge the two

            self._model = peft.PeftModel.from_pretrained(self._model, adapter).eval()

    @torch.inference_mode()
    def answers(self, prompt: Prompt, calibration: Calibration) -> list[Answer]:
        """Only the prompt's text, pictures and labels are used: the processor tokenizes and scales for itself."""
        pictures = {}
        if prompt.media:
            pictures = {"images": [[picture.frames[0] for picture in prompt.media]], **prompt.sizes[0].options}
        answers = []
        for name, question in prompt.questions.items():
            text = prompt.text.prefix + prompt.text.questions[name]
            inputs = self._processor(text=[text], add_special_tokens=False, return_tensors="pt", **pictures)
            logits = self._model(**inputs.to(self._device), use_cache=False, logits_to_keep=1).logits[0, -1]
            (branch,) = prompt.rotations[name]
            row = branch.by_option(logits[list(branch.labels)].tolist())
            answers.append(Answer.from_logits(question, [row], calibration.temperature(question)))
        return answers
