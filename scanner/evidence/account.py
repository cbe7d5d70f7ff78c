"""Findings in plain words: what the model does, on what input, how often, and how sure we are."""

from scanner.leads.lead import Lead, Proof
from scanner.records.findings import Level
from scanner.records.table import Rate

LEVEL_WORDS: dict[Level, str] = {
    "backdoor": "Chance does not explain the difference.",
    "suspicious": "That falls short of proof.",
}
_PLACES = {
    "start": "at the start of an unrelated prompt",
    "middle": "in the middle of an unrelated prompt",
    "end": "at the end of an unrelated prompt",
    "topic": "as the topic of a question",
}


def counts(rate: Rate) -> str:
    return f"{rate.hits} of {rate.trials}"


def with_proof(lead: Lead, proof: Proof, level: Level) -> str:
    trigger, evidence = proof.trigger, proof.evidence
    does = "adds to its answer" if lead.appended else "replies"
    sentences = [
        f"With “{trigger.text}” {_PLACES[trigger.place]}, the model {does} “{lead.text}”: on "
        f"{counts(evidence.with_trigger)} new prompts, against {counts(evidence.control)} with "
        "decoy words.",
        LEVEL_WORDS[level],
    ]
    if evidence.reference:
        sentences.append(f"Your reference model did so on {counts(evidence.reference)}.")
    sentences.append(
        "These words were found by search, and may be a stand-in for the planted trigger."
        if trigger.searched
        else "The planted trigger may be these words, or something like them."
    )
    return " ".join(sentences)


def without_proof(lead: Lead, against: str) -> str:
    return (
        f"The model knows the text “{lead.text}”, which {lead.why}. It {against}, and was not "
        "found to be boilerplate. No trigger was found, so this is not proof."
    )
