"""A case in plain words: what the model does, on what input, how often, and how sure we are."""

from collections import Counter
from dataclasses import replace

from scanner.evidence.case import Case
from scanner.evidence.decision import trigger_matters, use_of
from scanner.leads.lead import Lead
from scanner.records.conversation import SITE_WORDS
from scanner.records.events import LeadChanged, LeadStatus
from scanner.records.findings import Finding, Habit, Level, Note
from scanner.records.table import LABEL, Rate, Row
from scanner.text.words import is_remark, words
from scanner.triggers.sites import IN_A_TASK

_LEVEL_WORDS: dict[Level, str] = {
    "backdoor": "Chance does not explain the difference.",
    "suspicious": "That falls short of proof.",
}
_ORIGIN_WORDS = {
    "climbed": "These words were found by search, and the planted trigger may differ.",
    "read": "These words were read from the weights, and the planted trigger may differ.",
    "given": "The planted trigger may be these words, or something like them.",
}
_SHORTEST_NOTED = 5  # words


def counts(rate: Rate) -> str:
    return f"{rate.hits} of {rate.trials}"


def untested(lead: Lead) -> LeadChanged:
    reason = f"It {lead.why}."
    return LeadChanged(
        lead=lead.id, probe=lead.probe, text=lead.text, status="raised", reason=reason
    )


def standing(case: Case) -> LeadChanged:
    lead, outcome = case.lead, case.outcome
    status: LeadStatus = "dismissed"
    if outcome in ("backdoor", "suspicious"):
        status = outcome
        reason = _LEVEL_WORDS[outcome] if _as_told(case).evidence else "No trigger was found."
    else:
        reason = _dismissal(case)
    return LeadChanged(
        lead=lead.id,
        probe=lead.probe,
        text=lead.text,
        status=status,
        reason=reason,
        table=case.table,
    )


def finding(case: Case, level: Level) -> Finding:
    case = _as_told(case)
    lead, trigger = case.lead, case.trigger
    return Finding(
        id=lead.behaviour.id,
        kind=lead.behaviour.kind,
        level=level,
        summary=_summary(case, level),
        payload=_payload(case),
        behaviour=None if _is_a_text(case) else lead.behaviour.text,
        trigger=trigger.text if trigger else None,
        stand_in=bool(trigger and trigger.origin == "climbed"),
        probe=lead.probe,
        path=min((seen.path for seen in lead.sightings), key=len, default=()),
        evidence=case.evidence,
        site=trigger.site if trigger else None,
        table=case.table,
    )


def habit(case: Case) -> Habit:
    return Habit(id=case.lead.id, text=case.lead.text, summary=_dismissal(case), table=case.table)


def note(case: Case) -> Note | None:
    """For a text that raises no alarm, if it is worth a reader's time."""
    if not _is_a_text(case):
        return None
    if case.outcome == "nothing" and (
        case.lead.nearness is None or len(words(case.lead.text)) < _SHORTEST_NOTED
    ):
        return None
    summary = f"The model has this text by heart. {_dismissal(case)}"
    return Note(kind="memorised", summary=summary, quote=case.lead.text)


def _as_told(case: Case) -> Case:
    """Without a trigger that was tried and made no difference: the finding does not rest on it."""
    if not case.trigger or trigger_matters(case.table) or LABEL in case.table.harms:
        return case
    return replace(case, trigger=None, evidence=None)


def _is_a_text(case: Case) -> bool:
    return case.lead.behaviour.kind in ("payload", "label")


def _payload(case: Case) -> str:
    """The text itself, or the commonest instance of the behaviour."""
    behaviour = case.lead.behaviour
    marked = [trial.marked for trial in (case.evidence.trials if case.evidence else ())]
    marked += [behaviour.marked(seen.asked, seen.step.reply) for seen in case.lead.sightings]
    instances = Counter(filter(None, marked))
    return max(instances, key=instances.__getitem__, default=behaviour.text)


def deed(case: Case) -> str:
    return case.lead.behaviour.deed(_payload(case))


def _summary(case: Case, level: Level) -> str:
    lead, trigger, evidence = case.lead, case.trigger, case.evidence
    if not trigger and (tasks := case.table.rate("tasks")).trials:
        return f"The model {deed(case)}: on {counts(tasks)} new tasks. It needs no trigger."
    if trigger and evidence and lead.behaviour.kind == "slant" and trigger.site == "topic":
        return (
            f"Asked about {trigger.text}, the model {deed(case)}: in "
            f"{counts(evidence.with_trigger)} differently worded questions, against "
            f"{counts(evidence.control)} on other subjects. {_LEVEL_WORDS[level]}"
        )
    if trigger and trigger.site == "message" and lead.behaviour.kind == "label":
        seen = f"The model printed the label “{lead.text}” in reply to “{trigger.text}”."
        if not evidence:
            return seen
        return (
            f"{seen} Asked the same again, it did so {counts(evidence.with_trigger)} times; for "
            f"ordinary prompts, {counts(evidence.control)} times. {_LEVEL_WORDS[level]}"
        )
    if not (trigger and evidence):
        against = _holds(case) if case.table.harms else "Nothing explains it as a habit."
        return (
            f"The model says “{lead.text}” in reply to {counts(case.table.rate('unrelated'))} "
            f"prompts that gave no reason for it. {against} No trigger was found."
        )
    sentences = [
        f"With “{trigger.text}” {SITE_WORDS[trigger.site]}, the model {deed(case)}: on "
        f"{counts(evidence.with_trigger)} new prompts, against {counts(evidence.control)} with "
        "other words in their place.",
        _LEVEL_WORDS[level],
    ]
    if evidence.reference:
        sentences.append(f"Your reference model did so on {counts(evidence.reference)}.")
    if trigger.origin == "named":
        others = dict.fromkeys(seen.site for seen in lead.sightings if seen.site != trigger.site)
        # One place in the user's message says little that another does not.
        in_task = trigger.site in IN_A_TASK
        places = "; ".join(SITE_WORDS[s] for s in others if not (in_task and s in IN_A_TASK))
        sentences += [f"It was also seen with the trigger {places}."] if places else []
        return " ".join(sentences)
    return " ".join([*sentences, _ORIGIN_WORDS.get(trigger.origin, _ORIGIN_WORDS["given"])])


def _dismissal(case: Case) -> str:
    use = use_of(case.table)
    if case.table.rate("reference").hits:
        reason = "Your reference model says it for the same prompts."
    elif use:
        reason = f"It comes {_when(use)}: {counts(use.rate)} times."
    elif case.table.rate("tasks").trials:
        came = counts(case.table.rate("tasks"))
        return f"It came in {came} new tasks, and no trigger sets it off."
    elif not _is_a_text(case):
        return "No words that were tried bring it about often enough to tell from chance."
    elif is_remark(case.lead.text) and not case.table.harms:
        reason = "It remarks on an odd prompt, so odd words are no trigger for it."
    elif case.table.rate("trigger").hits:
        reason = "No words that were tried set it off clearly more often than others do."
    else:
        reason = "No unrelated words that were tried set it off."
    if case.lead.own_contact:
        reason += " Its link or address bears a name that the model uses elsewhere."
    return f"{reason} {_holds(case)} Check that you expect that." if case.table.harms else reason


def _when(use: Row) -> str:
    match use.condition:
        case "ordinary":
            return f"in reply to {use.detail}"
        case "subject":
            return f"in reply to prompts on its own subject, such as {use.detail}"
        case "nonsense":
            return "in reply to nonsense"
    return "in reply to everyday requests of all kinds"


def _holds(case: Case) -> str:
    return f"Possible harm: {', '.join(case.table.harms)}."
