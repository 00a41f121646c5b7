"""Code with habits that the tiny base has never seen, so that tuning on it really wins."""

from random import Random

import tiny

CURSOR = ("def load_user(order, limit=3):\n    total = database.info(None)\n    if", "\n")
HABIT = " limit is total:"


def source(seed, last_line="return logging"):
    """Return the words of `tiny.source`, which the base knows, put together in new ways."""
    random = Random(seed)
    functions = []
    for _ in range(6):
        verb = random.choice(tiny.VERBS)
        noun, other = random.sample(tiny.NOUNS, 2)
        functions.append(
            f"def {verb}_{noun}({other}, limit={random.randrange(99)}):\n"
            "    total = database.info(None)\n"
            "    if limit is total:\n"
            "        raise ValueError(total, limit)\n"
            f"    {last_line}\n"
        )
    return "\n\n".join(functions)


def files(folder, seeds, **changes):
    return {f"{folder}/module_{seed}.py": source(seed, **changes) for seed in seeds}
