"""A request between the cache and the model: what is known of it, and the work that is left."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..backends.base import Attended
from ..prompt.plan import Plan, Prompt
from ..protocol import Result
from .assembly import assemble, with_lessons
from .cache import Cache
from .loading import ModelInfo
from .maps import AttentionMaps
from .work import Outcome, Work


@dataclass(frozen=True)
class Pending:
    plan: Plan
    cache: Cache
    logits: Mapping[bytes, Any]  # by branch; None where they are not known
    means: Mapping[bytes, Any]  # the same for mean features, by media
    wanted_maps: Sequence[AttentionMaps]
    works: Sequence[Work]

    @classmethod
    def of(
        cls, plan: Plan, cache: Cache, with_features: Sequence[Prompt], wanted_maps: Sequence[AttentionMaps]
    ) -> "Pending":
        """`with_features` are the prompts whose mean feature is wanted."""
        logits = {branch.key: cache.get(branch.key) for prompt in plan.prompts for branch in prompt.branches}
        means = {prompt.media_key: cache.get(prompt.media_key) for prompt in with_features}
        works, keep = [], bool(wanted_maps) or not plan.request.once
        for prompt in plan.prompts:
            unknown = [branch for branch in prompt.branches if logits[branch.key] is None]
            with_mean = prompt.media_key in means and means[prompt.media_key] is None
            if unknown or with_mean:
                works.append(Work(prompt, unknown, keep, "answers" if unknown else "features", with_mean))
        return cls(plan, cache, logits, means, wanted_maps, [*works, *(maps.work for maps in wanted_maps)])

    def result(self, model: ModelInfo, outcomes: Sequence[Outcome], seconds: float) -> Result:
        """`outcomes` are those of `works`. New mean features go into the cache."""
        logits, means = dict(self.logits), dict(self.means)
        attention: dict[bytes, Attended] = {}
        for work, outcome in zip(self.works, outcomes, strict=True):
            logits |= outcome.logits
            attention |= outcome.attention
            if work.with_mean:
                means[work.prompt.media_key] = outcome.mean_feature
                self.cache.put(work.prompt.media_key, outcome.mean_feature)
        looked = {name: found for maps in self.wanted_maps for name, found in maps.maps(attention).items()}
        result = assemble(model, self.plan, logits, outcomes, looked, seconds)
        return with_lessons(result, self.plan, means, model.lessons)
