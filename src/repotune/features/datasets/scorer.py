"""The verdict on a run that learned only conversations: the last reply of each held-out one."""

from collections.abc import Callable
from dataclasses import asdict

from repotune.core.corpus.document import Hole
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Request
from repotune.core.engine.postprocess import first_stop
from repotune.core.progress import bar
from repotune.core.prompt.chat import ChatFormat
from repotune.core.runs.run import Run
from repotune.errors import CorpusError, ModelError
from repotune.evaluate.holes import HEADLINE
from repotune.evaluate.report import BASELINE, OPENINGS, Report, build_report
from repotune.evaluate.scoring import MAX_TOKENS, Answer
from repotune.evaluate.verdict import paired_interval
from repotune.features.datasets.tables import DatasetRow, Tables


def judge_replies(run: Run, tuned: Callable[[], Engine], base: Callable[[], Engine]) -> Report:
    """Two good replies seldom match, so it is the loss on the true reply that decides."""
    rows = Tables.load(run.tables).held_out["test"][: run.record.settings.eval.holes]
    ours, theirs = _answers("tuned", tuned(), rows, run), _answers("base", base(), rows, run)
    if not ours:
        raise CorpusError("No held-out conversation fits the model's context, so there is no verdict. Shorten them.")
    report = build_report({"base": theirs, BASELINE: theirs, "tuned": ours}, False)
    change = paired_interval(ours, theirs, "loss")
    outcome = "better" if change.high < 0 else "worse" if change.low > 0 else "inconclusive"
    summary = (
        f"{OPENINGS[outcome]}: on {len(ours)} held-out replies, the loss changed by {change.difference:+.3f} a token "
        f"(95% interval {change.low:+.3f} to {change.high:+.3f})."
    )
    caveat = "The run learned only conversations. Each line below is a reply, and nothing is retrieved for one."
    return report | {"verdict": outcome, "summary": summary, "caveats": [caveat], "reply_loss": asdict(change)}


def _answers(name: str, engine: Engine, rows: list[DatasetRow], run: Run) -> list[Answer]:
    answers, tokenizer = [], engine.tokenizer
    with bar(f"Scoring {name}", len(rows)) as advance:
        for number, row in enumerate(rows, 1):
            last = max(place for place, message in enumerate(row.messages) if message.role == "assistant")
            truth, asked = row.messages[last].content, row.messages[last - 1].content + "\n"
            chat = ChatFormat(tokenizer, run.record.settings.dataset.prompt_format, truth.startswith("<think>") or None)
            reply = chat.reply(truth)[:-1][: engine.context // 2]
            try:
                prompt = chat.prompt(row.messages[:last], engine.context - engine.context // 2)
            except ModelError:
                continue
            [written] = engine.generate_batch([Request(prompt, min(MAX_TOKENS, 2 * len(reply) + 8))])
            text = (chat.opening + written.text[: first_stop(written.text, chat.stops)]).strip()
            hole = Hole(asked + truth, len(asked), len(asked + truth), row.key, "chat", HEADLINE)
            answers.append(Answer(hole, text, 0.0, engine.nll(prompt, tokenizer.decode(reply)), len(reply), None))
            advance(number, "")
    return answers
