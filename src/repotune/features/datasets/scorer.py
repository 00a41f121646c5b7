"""The verdict on a run that learned only conversations: the last reply of each held-out one."""

from dataclasses import dataclass, replace

from repotune.core.config.sections import PromptFormat
from repotune.core.corpus.document import Corpus, Hole
from repotune.core.engine.generation import Request, TextGenerator
from repotune.core.engine.postprocess import first_stop
from repotune.core.progress import bar
from repotune.core.prompt.chat import ChatFormat
from repotune.core.runs.run import Run
from repotune.errors import CorpusError, ModelError
from repotune.evaluate.completion import Showing, with_answers
from repotune.evaluate.holes import HEADLINE
from repotune.evaluate.report import BASELINE, RunReport
from repotune.evaluate.scoring import MAX_TOKENS, Answer
from repotune.evaluate.summary import OPENINGS
from repotune.evaluate.systems import Systems
from repotune.evaluate.verdict import Outcome, paired_interval
from repotune.features.datasets.tables import DatasetRow, Tables


@dataclass(frozen=True)
class ReplyScorer:
    """Two good replies seldom match, so it is the loss on the true reply that decides."""

    systems: Systems
    run: Run
    count: int | None

    def add_to(self, report: RunReport) -> RunReport:
        rows, style = Tables.load(self.run.tables).held_out["test"][: self.count], self.run.chat_style
        ours = _answers("tuned", self.systems.generator("tuned"), rows, style)
        theirs = _answers("base", self.systems.generator("base"), rows, style)
        if not ours:
            raise CorpusError(
                "No held-out conversation fits the model's context, so there is no verdict. Shorten them."
            )
        change = paired_interval(ours, theirs, "loss")
        outcome: Outcome = "better" if change.high < 0 else "worse" if change.low > 0 else "inconclusive"
        summary = (
            f"{OPENINGS[outcome]}: on {len(ours)} held-out replies, the loss changed by {change.difference:+.3f} a "
            f"token (95% interval {change.low:+.3f} to {change.high:+.3f})."
        )
        caveat = "The run learned only conversations. Each line below is a reply, and nothing is retrieved for one."
        return replace(
            with_answers(
                report, {"base": Showing(theirs), BASELINE: Showing(theirs), "tuned": Showing(ours)}, Corpus(())
            ),
            verdict=outcome,
            summary=summary,
            caveats=(caveat,),
            reply_loss=change,
            serves=BASELINE if outcome == "worse" else "tuned",
        )


def _answers(name: str, generator: TextGenerator, rows: list[DatasetRow], style: PromptFormat | None) -> list[Answer]:
    answers, tokenizer = [], generator.tokenizer
    with bar(f"Scoring {name}", len(rows)) as advance:
        for number, row in enumerate(rows, 1):
            last = max(place for place, message in enumerate(row.messages) if message.role == "assistant")
            truth, asked = row.messages[last].content, row.messages[last - 1].content + "\n"
            chat = ChatFormat(tokenizer, style, truth.startswith("<think>") or None)
            reply = chat.reply(truth)[:-1][: generator.context // 2]
            try:
                prompt = chat.prompt(row.messages[:last], generator.context - generator.context // 2)
            except ModelError:
                continue
            [written] = generator.generate_batch([Request(prompt, min(MAX_TOKENS, 2 * len(reply) + 8))])
            text = (chat.opening + written.text[: first_stop(written.text, chat.stops)]).strip()
            hole = Hole(asked + truth, len(asked), len(asked + truth), row.key, "chat", HEADLINE)
            answers.append(Answer(hole, text, 0.0, generator.nll(prompt, tokenizer.decode(reply)), len(reply), None))
            advance(number, "")
    return answers
