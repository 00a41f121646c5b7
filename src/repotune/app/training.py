"""The training stage of `fit`: plan the run, and have its backend follow the plan."""

import operator
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path

from repotune.app import wiring
from repotune.app.scoring import open_eval_set
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Corpus, Document
from repotune.core.corpus.languages import Languages
from repotune.core.model.device import release_memory
from repotune.core.model.folders import context_limit, read_hf_config
from repotune.core.progress import log
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.runs.bases import base_of
from repotune.core.runs.run import Plan, Run
from repotune.core.train.devices import Devices, open_devices
from repotune.core.train.launching import run_on_devices
from repotune.finetune.backend import Consent, TrainingJob, TrainingSession, refuse
from repotune.finetune.budget import count_steps
from repotune.finetune.planning import first_plan, lead_hurts, longest_example, validation_packs
from repotune.finetune.source import StreamSetup, TrainingSource, open_streams
from repotune.finetune.tuning import follow_plan

TrainingStage = Callable[[Path, Devices, Consent], None]
"""Takes the run's folder. Each process opens the run for itself, and only the first writes to it."""


def run_stage(stage: TrainingStage, run: Run, consent: Consent) -> None:
    """In as many processes as the run needs. Only this one can ask the user anything."""
    settings = run.record.settings
    if settings.devices == 1 and not wiring.open_backend(settings, consent).needs_own_process:
        stage(run.folder, open_devices(settings.device, settings.strategy), consent)
    else:
        bound = partial(_without_consent, stage, run.folder)
        run_on_devices(bound, settings.device, settings.devices, settings.strategy, apart=True)


def tune(folder: Path, devices: Devices, consent: Consent = refuse) -> None:
    run = Run.open(folder)
    settings, resumed, sources = run.record.settings, run.record.plan, wiring.stored_sources(run)
    context = context_limit(read_hf_config(base_of(run)))
    longest = resumed.longest if resumed else None
    longest = longest or longest_example(settings.prompt, settings.dataset.max_tokens, context, devices.device)
    without_lead = resumed is None and _lead_hurts(run, sources[0].corpus, devices)
    with start_session(run, sources, resumed, longest, devices, consent) as session:
        plan = resumed or _new_plan(run, session, sources, context, without_lead)
        if session.base.family and not plan.native:
            log.info("%s has no FIM training, so it is taught the markers.", run.record.base)
        setup = stream_setup(session, plan, sources[0].corpus.part("train"), settings)
        streams = open_streams(sources, setup)
        session.make_room(streams.train, plan)
        if resumed is None:
            plan.steps, most = count_steps(streams.train, plan.batch_tokens, settings.train, session.time_steps)
            if settings.train.minutes and not session.bills_by_token:
                plan.most_steps = most
        follow_plan(run, plan, session, streams.train, validation_packs(streams, plan), settings.train, settings.seed)


def start_session(
    run: Run, sources: Sequence[TrainingSource], plan: Plan | None, longest: int, devices: Devices, consent: Consent
) -> AbstractContextManager[TrainingSession]:
    markers = reduce(operator.or_, (source.markers for source in sources))
    job = TrainingJob(run, markers, plan.taught if plan else None, longest, devices)
    return closing(wiring.open_backend(run.record.settings, consent).start(job))


def stream_setup(
    session: TrainingSession, plan: Plan, retrievable: Sequence[Document], settings: Settings
) -> StreamSetup:
    builder = PromptBuilder(session.base.tokenizer, replace(plan.layout, limit=session.longest), Codebase(retrievable))
    return StreamSetup(session.base, builder, Languages(settings.corpus.languages), plan.context_weight, settings.seed)


def _lead_hurts(run: Run, corpus: Corpus, devices: Devices) -> bool:
    """Asked before the base is loaded for training, so that the device never holds two."""
    if not (corpus.documents and devices.is_main) or run.record.left_remote:
        return False
    settings = run.record.settings
    hurts = lead_hurts(
        base_of(run), run.record.base, settings.prompt, open_eval_set(corpus, settings), settings.runtime
    )
    release_memory()
    return hurts


def _new_plan(
    run: Run, session: TrainingSession, sources: Sequence[TrainingSource], context: int, without_lead: bool
) -> Plan:
    settings = run.record.settings
    plan = first_plan(session, settings.prompt, settings.train, context, sum(source.tokens for source in sources))
    if without_lead and plan.native:
        plan.layout = replace(plan.layout, lead_lines=0)
    return session.trainer.devices.from_main(plan)


def _without_consent(stage: TrainingStage, folder: Path, devices: Devices) -> None:
    stage(folder, devices, refuse)
