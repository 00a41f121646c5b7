"""How the next token is chosen."""

from typing import Annotated

from pydantic import Field

from repotune.config.settings import Section


class Sampling(Section):
    temperature: Annotated[float, Field(ge=0)] = 0.0
    """0 is greedy."""
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    top_k: Annotated[int, Field(ge=0)] = 0
    repetition_penalty: Annotated[float, Field(gt=0)] = 1.0
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None


GREEDY = Sampling()
