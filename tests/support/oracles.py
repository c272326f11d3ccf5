"""Answers from other people's code: plain transformers on each whole prompt, and upstream's engine."""

import torch
import transformers
from qev import media as upstream_media
from qev import prompt as upstream_prompt
from qev.mm_engine import MMDecisionEngine
from qev.schema import SystemOneRequest


class Plain:
    """The wording is upstream's, so nothing of ours takes part."""

    def __init__(self, folder):
        self.processor = transformers.AutoProcessor.from_pretrained(folder)
        self.model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)

    @torch.inference_mode()
    def run(self, body, **options):
        """The probabilities, end to end, and each whole prompt's length in tokens."""
        request, media = SystemOneRequest(**body), body.get("media", [])
        inputs = upstream_media.processor_kwargs(*upstream_media.load(media))
        probabilities, lengths = [], []
        for name, question in request.questions.items():
            rendered = upstream_prompt.render_question(name, question)
            messages = upstream_prompt.build_messages(request.state, rendered.suffix)
            text = upstream_media.render_prompt(self.processor, {"enable_thinking": False}, messages, media)
            batch = self.processor(text=[text], return_tensors="pt", **inputs, **options)
            logits = self.model(**batch, use_cache=False, logits_to_keep=1).logits[0, -1]
            labels = self.processor.tokenizer.convert_tokens_to_ids(upstream_prompt.SLOT_LABELS[: rendered.n_slots])
            probabilities += logits[labels].softmax(0).tolist()
            lengths.append(batch["input_ids"].shape[1])
        return probabilities, lengths


class Upstream:
    def __init__(self, folder):
        self.engine = MMDecisionEngine(str(folder), device="cpu", dtype="float32", fork_mode="batched")

    def run(self, body, **options):
        return self.engine.decide(SystemOneRequest(**body), **options)[0].model_dump()
