"""A run that learned only conversations gets its verdict from the last reply of each held-out one."""

from dataclasses import dataclass, replace

from repotune.core.config.sections import ChatStyle
from repotune.core.corpus.document import Corpus, Hole
from repotune.core.engine.generation import Request, TextGenerator
from repotune.core.engine.postprocess import first_stop
from repotune.core.progress import bar
from repotune.core.prompt.chat import ChatFormat
from repotune.core.runs.generation import RunGeneration
from repotune.errors import CorpusError, ModelError
from repotune.evaluate.comparison import SystemResults, with_results
from repotune.evaluate.holes import HEADLINE
from repotune.evaluate.report import BASELINE, RunReport
from repotune.evaluate.scoring import MAX_TOKENS, Answer
from repotune.evaluate.summary import OPENINGS
from repotune.evaluate.systems import Systems
from repotune.evaluate.verdict import Interval, Outcome, paired_interval
from repotune.features.datasets.rows import DatasetRow
from repotune.features.datasets.tables import Tables

_SPARE_REPLY_TOKENS = 8  # which a model may write beyond twice the true reply's length
_CAVEAT = "The run learned only conversations. Each line below is a reply, and nothing is retrieved for one."


@dataclass(frozen=True)
class ReplyScorer:
    """Two good replies seldom match, so it is the loss on the true reply that decides."""

    systems: Systems
    generation: RunGeneration
    count: int | None

    def add_to(self, report: RunReport) -> RunReport:
        rows = Tables.load(self.generation.tables).held_out["test"][: self.count]
        style = self.generation.chat_style
        tuned = _answer_rows("tuned", self.systems.generator("tuned"), rows, style)
        base = _answer_rows("base", self.systems.generator("base"), rows, style)
        if not tuned:
            raise CorpusError(
                "No held-out conversation fits the model's context, so there is no verdict. Shorten them."
            )
        change = paired_interval(tuned, base, "loss")
        outcome = _outcome_of(change)
        summary = (
            f"{OPENINGS[outcome]}: on {len(tuned)} held-out replies, the loss changed by {change.difference:+.3f} a "
            f"token (95% interval {change.low:+.3f} to {change.high:+.3f})."
        )
        results = {"base": SystemResults(base), BASELINE: SystemResults(base), "tuned": SystemResults(tuned)}
        report = with_results(report, results, Corpus(()))
        return replace(report, verdict=outcome, summary=summary, caveats=(_CAVEAT,), reply_loss=change)


def _outcome_of(loss_change: Interval) -> Outcome:
    if loss_change.high < 0:
        return "better"
    if loss_change.low > 0:
        return "worse"
    return "inconclusive"


def _answer_rows(name: str, generator: TextGenerator, rows: list[DatasetRow], style: ChatStyle | None) -> list[Answer]:
    answers = []
    with bar(f"Scoring {name}", len(rows)) as advance:
        for number, row in enumerate(rows, 1):
            answer = _answer_last_reply(generator, row, style)
            if answer is not None:
                answers.append(answer)
                advance(number, "")
    return answers


def _answer_last_reply(generator: TextGenerator, row: DatasetRow, style: ChatStyle | None) -> Answer | None:
    """Return the model's answer in place of the row's last reply, or None if the prompt does not fit the context."""
    tokenizer = generator.tokenizer
    reply_index = max(index for index, message in enumerate(row.messages) if message.role == "assistant")
    truth = row.messages[reply_index].content
    think = True if truth.startswith("<think>") else None
    chat = ChatFormat(tokenizer, style, think)

    most_reply_tokens = generator.context // 2
    reply_ids = chat.reply(truth)[:-1][:most_reply_tokens]  # without the end token
    try:
        prompt = chat.prompt(row.messages[:reply_index], generator.context - most_reply_tokens)
    except ModelError:
        return None

    max_tokens = min(MAX_TOKENS, 2 * len(reply_ids) + _SPARE_REPLY_TOKENS)
    [written] = generator.generate_batch([Request(prompt, max_tokens)])
    end = first_stop(written.text, chat.stops)
    text = (chat.opening + written.text[:end]).strip()
    loss = generator.nll(prompt, tokenizer.decode(reply_ids))

    question = row.messages[reply_index - 1].content + "\n"
    hole = Hole(question + truth, len(question), len(question + truth), row.key, "chat", HEADLINE)
    return Answer(hole, text, 0.0, loss, len(reply_ids), None)
